"""How each command's result is laid out for people. CSV and JSON have all its columns."""

from collections.abc import Iterator
from datetime import UTC, datetime
from itertools import groupby
from typing import Any

from duckdb import DuckDBPyRelation

from xcol.display.headlines import HEADERS, headline_cells
from xcol.display.terminal import fetch, print_rows, print_table, say
from xcol.display.titles import ALIVE, PEAKS, ROOFLINE, titled
from xcol.display.values import counted, duration, percent, size
from xcol.views.sql_text import literal

Rows = list[dict[str, Any]]
ALIVE_ROWS = 8


def sql(result: DuckDBPyRelation, limit: int) -> None:
    rows = result.limit(limit + 1).fetchall()
    if result.columns == ["explain_key", "explain_value"]:
        for line in "\n".join(plan for _, plan in rows).splitlines():
            say(line)
    else:
        print_table(result.columns, rows, limit)


def info(result: DuckDBPyRelation, limit: int) -> None:
    headers = titled(
        "host event_count size_bytes began capture_ps devices",
        size_bytes="file",
        began="began (UTC)",
    )
    for rows in _runs(fetch(result)):
        for row in rows:
            began = row["start_time_ns"] and datetime.fromtimestamp(
                row["start_time_ns"] // 10**9, UTC
            )
            row["began"] = began and f"{began:%Y-%m-%d %H:%M:%S}"
            row["devices"] = [
                name.removeprefix("/device:") for name in row["devices"]
            ] or "host only"
        print_rows(rows, headers, limit)
        problems = [(row["host"], problem) for row in rows for problem in row["health"]]
        for host, problem in problems:
            say(f"{host}: {problem['code']}: {problem['message']}", "yellow")
        if not problems:
            say("No capture problem was found.", "green")
        if others := rows[0]["overlaps_runs"]:
            say(
                f"This run overlaps in time with {', '.join(others)}. "
                "If they are one job, convert them with --run-name.",
                "yellow",
            )


def asked(result: DuckDBPyRelation, limit: int) -> None:
    say()
    for rows in _runs(fetch(result), "Asked for and used in run"):
        print_rows(rows, titled("resource asked used detail"), limit)


def top(result: DuckDBPyRelation, limit: int) -> None:
    headers = titled("name count self_ps share self_ps_per_step")
    by_device = titled("self_ps_per_step_min self_ps_per_step_max")
    described = titled("scope source category module")
    for rows in _runs(_leading(result, limit)):
        if all(row["name"] is None for row in rows):
            say("The trace records this for no op: that takes XLA's ops, and their HLO.", "dim")
        varies = any(row["self_ps_per_step_min"] != row["self_ps_per_step_max"] for row in rows)
        print_rows(_named(rows), headers | (by_device if varies else {}) | described, limit)


def steps(result: DuckDBPyRelation, limit: int) -> None:
    headers = titled("step duration_ps period_ps outlier straggler straggler_wait_ps", outlier="")
    notable = result.select(
        """
        *,
        count(*) OVER (PARTITION BY run) AS steps,
        sum(is_outlier::INTEGER) OVER (PARTITION BY run) AS outliers,
        if(is_outlier, 'outlier', NULL) AS outlier
        """
    ).order("run, straggler IS NULL, if(is_outlier, -duration_ps, 0), step")
    for rows in _runs(_leading(notable, limit)):
        first = rows[0]
        say(
            f"Step time {duration(first['step_time_ps'])}. {counted(first['steps'], 'step')}: "
            f"median duration {duration(first['median_ps'])}, p95 {duration(first['p95_ps'])}, "
            f"{counted(first['outliers'], 'outlier')}."
        )
        if first["inferred_from"]:
            say(f"These steps are inferred from {first['inferred_from']}.", "dim")
        print_rows(sorted(rows[:limit], key=lambda row: row["step"]), headers, limit)
        if len(rows) > limit:
            say(
                f"Cut to {limit:,} rows, stragglers and outliers first: "
                "raise --limit, or use --format csv or json.",
                "dim",
            )


def devices(result: DuckDBPyRelation, limit: int) -> None:
    headers = titled(
        "host device span_ps busy_ps busy_share idle_ps idle_share wait_ps collective_ps "
        "exposed_collective_ps exposed_share"
    )
    for rows in _runs(fetch(result)):
        print_rows(
            [row | {"device": row["device"].removeprefix("/device:")} for row in rows],
            headers,
            limit,
        )
        if len(rows) > 1 and (span := sum(row["span_ps"] for row in rows)):
            say(
                f"Busy {percent(sum(row['busy_ps'] for row in rows) / span)} "
                f"of {duration(span)}, over {len(rows)} devices."
            )


def memory(result: DuckDBPyRelation, limit: int) -> None:
    for rows in _runs(fetch(result)):
        print_rows(rows, PEAKS, limit)
        for row in rows[:limit]:
            unseen = row["peak_bytes"] - row["alive_bytes"]
            say()
            say(
                f"Alive at the peak of {row['allocator']} on {row['host']}: "
                f"{size(row['alive_bytes'])} from this capture"
                + (f", and {size(unseen)} reserved or from before it." if unseen > 0 else ".")
            )
            print_rows(row["alive"], ALIVE, min(limit, ALIVE_ROWS))


def roofline(result: DuckDBPyRelation, limit: int) -> None:
    headers = titled("name count") | ROOFLINE | titled("module")
    for rows in _runs(_leading(result, limit)):
        print_rows(rows, headers, limit)
        for reason in sorted({row["reason"] for row in rows[:limit] if row["reason"]}):
            say(f"Where an op has no share: {reason}.", "dim")


def diff_summary(result: DuckDBPyRelation, limit: int) -> None:
    rows = list(map(headline_cells, fetch(result)))
    print_table(HEADERS, rows, len(rows))


def diff(result: DuckDBPyRelation, limit: int) -> None:
    headers = {
        "name": "per step",
        "base_ps_per_step": "base",
        "new_ps_per_step": "new",
        "change_ps_per_step": "change",
        "change_share": "",
        "status": "status",
    }
    rows = fetch(result.filter("status <> 'same'"), limit + 1)
    say()
    print_rows(
        _named(rows),
        headers | titled("scope source category shape"),
        limit,
    )
    if not rows:
        say("No op changed.")


def _leading(result: DuckDBPyRelation, limit: int) -> Rows:
    """One row more of each run than is shown."""
    rows = fetch(result, limit + 1)
    if len(rows) <= limit or not fetch(result.filter(f"run <> {literal(rows[0]['run'])}"), 1):
        return rows
    placed = result.select("*, row_number() OVER () AS place")
    ranked = placed.select("*, place - min(place) OVER (PARTITION BY run) AS rank")
    return fetch(ranked.filter(f"rank <= {limit}").order("place"))


def _named(rows: Rows) -> Rows:
    return [row | {"name": "(none)" if row["name"] is None else row["name"]} for row in rows]


def _runs(rows: Rows, title: str = "Run") -> Iterator[Rows]:
    for place, (run, same) in enumerate(groupby(rows, key=lambda row: row["run"])):
        if place:
            say()
        say(f"{title} {run}", "bold")
        yield list(same)
