"""What changed since a base: the figures of `xcol diff`, as a finding and a section."""

from typing import TYPE_CHECKING

from xcol.answers.diff import Comparison
from xcol.answers.selection import Filters
from xcol.display.headlines import HEADERS, headline_cells
from xcol.display.terminal import fetch
from xcol.display.values import duration, for_people, percent
from xcol.errors import XcolError
from xcol.report import plots
from xcol.report.findings import Conditions, step_time_sql
from xcol.report.parts import Finding, Section, Table, Tone, clipped, cut_note, table
from xcol.report.run import MAX_OPS, Row
from xcol.report.sections import op_title

if TYPE_CHECKING:
    from xcol.dataset import Dataset

TITLE = "What changed"
ORDER = "abs(change_ps_per_step) DESC, name, scope, category, shape, source"
COLOURS = {
    "slower": plots.SLOWER,
    "new": plots.PALE[1],
    "faster": plots.FASTER,
    "vanished": plots.PALE[0],
}


def base_run_for(base: "Dataset", run: str) -> str:
    """The base's only run, or else the one of the same name."""
    runs = sorted({name for name, _ in base.names.values()})
    if len(runs) != 1 and run not in runs:
        raise XcolError(
            f"the base has {len(runs)} runs, and none is named {run!r}. Give a base of one run."
        )
    return runs[0] if len(runs) == 1 else run


def changes(
    dataset: "Dataset", run: str, base: "Dataset", filters: Filters, conditions: Conditions
) -> tuple[list[Finding], Section]:
    base_run = base_run_for(base, run)
    try:
        comparison = base.compare(dataset, base_run=base_run, new_run=run, **filters)
    except XcolError as error:
        return [], Section(TITLE, f"The filters leave nothing to compare: {clipped(str(error))}")
    summary = fetch(comparison.summary())
    changed = comparison.ops("op", None).filter("status <> 'same'")
    ops = fetch(changed.select("*, count(*) OVER () AS total_rows").order(ORDER), MAX_OPS)
    finding = _finding(comparison, summary[0], ops, step_time_sql(conditions))
    lead = f"Against the run {clipped(base_run)}. "
    if not ops:
        return [finding], Section(TITLE, lead + "No op changed.", tables=[_headlines(summary)])
    columns = {
        "status": "status",
        "base_ps_per_step": "base",
        "new_ps_per_step": "new",
        "change_ps_per_step": "change",
        "scope": "scope",
        "source": "source",
        "shape": "shape",
    }
    bars = [
        plots.Bar(
            op_title(op["name"], op["scope"]),
            abs(op["change_ps_per_step"]),
            for_people("change_ps_per_step", op["change_ps_per_step"]),
            op["status"],
            plots.hover(op["name"], op, columns),
        )
        for op in ops
    ]
    return [finding], Section(
        TITLE,
        lead + "Ops are ranked by the change in their time for one step and device.",
        plots.ranking(bars, COLOURS),
        [_headlines(summary), table(ops, {"name": "op"} | columns, "Times and source lines")],
        cut_note(len(ops), ops[0]["total_rows"], "changed ops", "xcol diff"),
    )


def _finding(comparison: Comparison, step: Row, ops: list[Row], sql: str) -> Finding:
    topic = "Change in step time"
    sql += "\n-- The same query on the base's run gives the other side."
    try:
        verdict = comparison.verdict()
    except XcolError as error:
        return Finding(topic, "warn", "No verdict", f"No verdict, as {clipped(str(error))}", sql)
    text = f"A step goes from {duration(step['base'])} to {duration(step['new'])}"
    tone: Tone = "bad" if verdict.rise > 0 else "good"
    if abs(verdict.rise) <= verdict.spread:
        tone, text = "plain", f"{text}, which is within the spread from step to step"
    text += "."
    if op := next((op for op in ops if op["status"] != "noise"), None):
        change = for_people("change_ps_per_step", op["change_ps_per_step"])
        place = f" at {clipped(op['source'])}" if op["source"] else ""
        name = clipped(op_title(op["name"], op["scope"]))
        text += f" The op that changed most is {name}{place}: {change} a step."
    return Finding(topic, tone, percent(verdict.rise, signed=True), text, sql)


def _headlines(summary: list[Row]) -> Table:
    return Table(HEADERS, [False, *[True] * 5], list(map(headline_cells, summary)), "")
