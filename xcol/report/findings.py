"""What matters in a run, in plain words, each with SQL on the public views that shows it."""

from collections.abc import Iterator
from typing import get_args

from xcol.answers import selection
from xcol.answers.selection import Filters
from xcol.display.values import CONTROL, counted, duration, percent, size
from xcol.report.parts import Finding, Tone, clipped, device_label
from xcol.report.run import Run
from xcol.views.sql_text import literal

# From these shares on, a finding is marked as worth a look.
HIGH_IDLE = 0.2
HIGH_WAIT = 0.2
HIGH_EXPOSED = 0.1
HIGH_MEMORY = 0.9
NOTABLE = 0.05


def _among(column: str, names: list[str]) -> str:
    """Control characters are spelled out, so that the query survives being shown and copied."""
    texts = [
        CONTROL.sub(lambda match: f"' || chr({ord(match[0])}) || '", literal(name))
        for name in names
    ]
    return f"{column} = {texts[0]}" if len(texts) == 1 else f"{column} IN ({', '.join(texts)})"


class Conditions:
    """The run and the filters, as conditions on the public views."""

    def __init__(self, run: Run, filters: Filters) -> None:
        self.traces = [_among("run", [run.name])]
        if hosts := selection.as_names(filters.get("host")):
            self.traces.append(_among("host", hosts))
        planes = [
            name
            for (name,) in run.catalog.rows(
                "SELECT DISTINCT name FROM _planes WHERE _is_chosen(name, false) ORDER BY name"
            )
        ]
        self.devices = [_among("device", planes)] if planes else []
        self.steps = []
        if (steps := filters.get("steps")) is not None:
            first, stop = selection.step_bounds(steps)
            self.steps = [f"step >= {first}"] * (first >= 0) + [f"step < {stop}"] * (
                stop < 2**63 - 1
            )
        self.ranked = self.devices or ["device_type <> 'CPU'"] * run.has_accelerator

    def where(self, *conditions: str) -> str:
        return "WHERE " + "\n  AND ".join([*self.traces, *conditions])

    def whole_trace(self, command: str) -> str:
        """For views that have no step to select by."""
        return f"\n-- This covers all steps; `xcol {command} --steps` narrows it." * bool(
            self.steps
        )


def findings(run: Run, conditions: Conditions) -> list[Finding]:
    """The gravest first."""
    makers = _capture, _step_time, _straggler, _device_time, _scope, _op, _memory
    found = [finding for make in makers for finding in make(run, conditions)]
    return sorted(found, key=lambda finding: min(get_args(Tone).index(finding.tone), 2))


def _capture(run: Run, conditions: Conditions) -> Iterator[Finding]:
    sql = f"SELECT host, code, message\nFROM health\n{conditions.where()}"
    if not run.problems:
        yield Finding(
            "Capture",
            "good",
            "No problem",
            "The capture shows no error, and no sign of lost events.",
            sql,
        )
    for problem in run.problems:
        host, message = problem["example"]
        text = f"On {clipped(host)}: {clipped(message).rstrip('.')}."
        if problem["count"] > 1:
            text += f" There are {problem['count']:,} such reports."
        is_loss = problem["code"] in ("truncated", "events_dropped")
        if is_loss:
            text += " The totals on this page are too low."
        code = _among("code", [problem["code"]])
        tone: Tone = "bad" if is_loss or problem["code"] == "capture_error" else "warn"
        yield Finding("Capture problem", tone, problem["code"], text, f"{sql}\n  AND {code}")


def step_time_sql(conditions: Conditions) -> str:
    return (
        "SELECT host, count(DISTINCT step) AS steps,\n  median(period_ps) AS period_ps,\n"
        "  median(duration_ps) AS median_ps,\n  max(duration_ps) AS longest_ps\n"
        f"FROM {'device_steps' if conditions.devices else 'steps'}\n"
        f"{conditions.where(*conditions.devices, *conditions.steps)}\nGROUP BY host"
    )


def _step_time(run: Run, conditions: Conditions) -> Iterator[Finding]:
    if not (steps := run.step_summary):
        return
    time = duration(steps["step_time_ps"])
    text = f"A step takes {time} from start to start: the median of {steps['steps']:,} steps."
    if steps["steps"] == 1:
        text = f"The only step takes {time}."
    if outliers := steps["outliers"]:
        text += (
            f" There {'is' if outliers == 1 else 'are'} {counted(outliers, 'outlier')}; step "
            f"{steps['longest_step']} is the longest, at {duration(steps['longest_ps'])}."
        )
    yield Finding("Step time", "plain", time, text, step_time_sql(conditions))


def _straggler(run: Run, conditions: Conditions) -> Iterator[Finding]:
    if not (late := run.straggler):
        return
    when = f"in step {late['worst_step']}"
    if late["steps"] > 1:
        when = f"over {late['steps']:,} steps, longest {when}"
    text = (
        f"The other hosts wait {duration(late['wait_ps'])} for {clipped(late['straggler'])}, "
        f"{when}. The straggler is the host with the least time in its collectives."
    )
    sql = (
        "SELECT step, host,\n  sum(self_ps) / count(DISTINCT device) AS collective_ps\nFROM ops\n"
        f"{conditions.where('is_collective', *conditions.steps)}\n"
        "GROUP BY step, host\nORDER BY step, collective_ps"
    )
    yield Finding("Straggler", "warn", clipped(late["straggler"], 40), text, sql)


def _device_time(run: Run, conditions: Conditions) -> Iterator[Finding]:
    if not (total := run.device_total):
        return

    def finding(topic: str, column: str, high: float, text: str) -> Finding:
        share = total[column] / total["span_ps"]
        sql = (
            f"SELECT sum({column}) / sum(span_ps) AS share,\n  sum({column}) AS {column}\n"
            f"FROM device_time\n{conditions.where(*conditions.devices)}"
            + conditions.whole_trace("devices")
        )
        return Finding(topic, "warn" if share >= high else "plain", percent(share), text, sql)

    def part(column: str) -> str:
        return f"{duration(total[column])} of {duration(total['span_ps'])}"

    idlest = run.devices[0]
    name = clipped(device_label(idlest, run.has_several_hosts))
    text = f"{name} runs no op for {part('idle_ps')}."
    if total["devices"] > 1:
        text = (
            f"The {total['devices']:,} devices run no op for {part('idle_ps')} in all. "
            f"{name} is the most idle, at {percent(idlest['idle_share'])}."
        )
    yield finding("Idle share", "idle_ps", HIGH_IDLE, text)
    if total["wait_ps"] >= NOTABLE * total["span_ps"]:
        text = (
            f"For {part('wait_ps')}, a device counts as busy but only waits: for a copy or a "
            "collective to finish, or for infeed or outfeed."
        )
        yield finding("Waiting", "wait_ps", HIGH_WAIT, text)
    if total["collective_ps"]:
        text = (
            f"For {part('exposed_collective_ps')}, a collective runs with no other op to hide it. "
            f"Collectives take {duration(total['collective_ps'])} in all."
        )
        yield finding("Exposed communication", "exposed_collective_ps", HIGH_EXPOSED, text)


def _ranking_sql(keys: str, conditions: Conditions) -> str:
    return (
        f"SELECT {keys}, sum(self_ps) AS time_ps,\n  time_ps / sum(time_ps) OVER () AS share\n"
        f"FROM ops\n{conditions.where(*conditions.ranked, *conditions.steps)}\n"
        f"GROUP BY {keys}\nORDER BY time_ps DESC\nLIMIT 10"
    )


def _scope(run: Run, conditions: Conditions) -> Iterator[Finding]:
    if not (scope := run.costliest_scope):
        return
    text = (
        f"The ops directly in {clipped(scope['name'])} take {percent(scope['share'])} of op time, "
        f"or {duration(scope['self_ps'])}."
    )
    if run.unscoped and run.unscoped["share"] >= NOTABLE:
        text += f" Ops with no scope take {percent(run.unscoped['share'])}."
    sql = _ranking_sql("scope", conditions)
    yield Finding("Costliest scope", "plain", clipped(scope["name"], 40), text, sql)


def _op(run: Run, conditions: Conditions) -> Iterator[Finding]:
    for op in run.ops[:1]:
        text = (
            f"{clipped(op['name'])} takes {percent(op['share'])} of op time: "
            f"{duration(op['self_ps'])} in {counted(op['count'], 'execution')}."
        )
        if op["source"]:
            text += f" It comes from {clipped(op['source'])}."
        sql = _ranking_sql("op, module, program_id", conditions)
        yield Finding("Costliest op", "plain", clipped(op["name"], 40), text, sql)


def _memory(run: Run, conditions: Conditions) -> Iterator[Finding]:
    for peak in run.allocators[:1]:
        share = peak["peak_share"]
        text = f"Allocator {clipped(peak['allocator'])} on {clipped(peak['host'])} peaks highest"
        text += f": {percent(share)} of its {size(peak['capacity_bytes'])}." if share else "."
        named = [_among("allocator", [peak["allocator"]])] if peak["allocator"] else []
        sql = (
            "SELECT host, allocator, max(bytes_in_use) AS peak_bytes\n"
            f"FROM memory\n{conditions.where(*named)}\n"
            f"GROUP BY host, allocator\nORDER BY peak_bytes DESC{conditions.whole_trace('memory')}"
        )
        tone: Tone = "warn" if share and share >= HIGH_MEMORY else "plain"
        yield Finding("Peak memory", tone, size(peak["peak_bytes"]), text, sql)
