"""Applies the filters: leaves the chosen events in the workspace's `_picked` tables."""

from typing import NamedTuple

import duckdb

from xcol.answers.selection import Names, as_names, choose_planes
from xcol.display.values import duration
from xcol.errors import XcolError
from xcol.export.clock import Capture, shifts_ns
from xcol.export.workspace import Workspace
from xcol.views.catalog import Catalog
from xcol.views.database import query_errors
from xcol.views.sql_text import literal, literal_list

INT64_MAX = 2**63 - 1


class Choice(NamedTuple):
    event_count: int
    is_whole: bool  # whether every event of the chosen traces is in it


def choose_events(
    catalog: Catalog,
    bounds: tuple[int, int],
    plane: Names,
    where: str | None,
    memory_mib: int | None,
) -> tuple[Workspace, Choice]:
    # The analysis behind the steps runs as in any other command, before memory is limited.
    windows = _windows(catalog, bounds)
    workspace = Workspace(catalog, memory_mib)
    workspace.run(
        "pick_events",
        windows=windows,
        plane_test=_plane_test(catalog, plane),
        event_test=_event_test(catalog, where),
    )
    [(count, total)] = workspace.rows(
        "SELECT count(*), (SELECT sum(event_count) FROM _traces) FROM _picked"
    )
    if not count:
        raise XcolError(_why_empty(workspace))
    is_picked = "true" if count == total else "place IN (SELECT place FROM _picked)"
    workspace.run("pick_details", is_picked=is_picked)
    for table in "_picked_heads", "_picked_numbers":
        workspace.run("templated", table=table)
    return workspace, Choice(count, count == total)


def _windows(catalog: Catalog, bounds: tuple[int, int]) -> str:
    """The rows of `_windows`, as SQL values."""
    traces = catalog.rows(
        """SELECT trace, run, start_time_ns, stop_time_ns, event_count, first_ps, last_ps
        FROM _traces LEFT JOIN _counted_span USING (trace) ORDER BY run, host"""
    )
    shifts = shifts_ns([Capture(*row[:4]) for row in traces])
    rows, base = [], 0
    for trace, _, _, _, event_count, *span in traces:
        first, stop = (bound - 1000 * shifts[trace] for bound in bounds)
        first, stop = (0, 0) if None in span else (max(first, span[0]), min(stop, span[1]))
        if first >= stop:
            first = stop = -INT64_MAX - 1
        rows.append(f"({literal(trace)}, {base}, {shifts[trace]}, {first}, {stop})")
        base += event_count
    return ", ".join(rows)


def _plane_test(catalog: Catalog, plane: Names) -> str:
    if not (names := as_names(plane)):
        return "true"
    return f"list_contains({literal_list(choose_planes(catalog, names, 'plane'))}, plane)"


def _event_test(catalog: Catalog, where: str | None) -> str:
    if where is None:
        return "true"
    matches = f"FROM events WHERE (\n{where}\n)"
    try:
        with query_errors():
            duckdb.SQLExpression(where)
        catalog.sql(matches)
    except XcolError as error:
        raise XcolError(f"where is {where!r}, which is no condition on events: {error}") from None
    return f"place IN (SELECT base + event_id FROM ({matches}) JOIN _windows USING (trace))"


def _why_empty(workspace: Workspace) -> str:
    [(first, last)] = workspace.rows(
        """SELECT min(shift_ns * 1000.0 + start_ps), max(shift_ns * 1000.0 + end_ps)
        FROM events JOIN _windows USING (trace)"""
    )
    extent = (
        ""
        if first is None
        else f": the events run from {duration(float(first))} to {duration(float(last))}"
    )
    return f"no event passes the filters, so nothing was written. Widen them{extent}."
