"""The chosen events in Chrome's trace event format, which Perfetto reads."""

import json
from collections.abc import Iterator

from xcol.errors import warn
from xcol.export.lanes import assign_lanes
from xcol.export.pieces import build_templates, render
from xcol.export.workspace import Workspace


def json_trace(workspace: Workspace) -> Iterator[bytes | memoryview]:
    _warn_of_unaligned(workspace)
    workspace.run("json_tracks")
    workspace.run("json_events")
    build_templates(workspace)
    names = ",\n".join(map(json.dumps, _track_names(workspace, assign_lanes(workspace))))
    yield f'{{"displayTimeUnit":"ns","traceEvents":[\n{names}'.encode()
    for pieces in render(workspace, "_json_pieces"):
        yield pieces.between(0, len(pieces.rows))
    yield b"\n]}\n"


def _track_names(workspace: Workspace, lanes: dict[tuple[int, int], int]) -> Iterator[dict]:
    for pid, name in workspace.rows("SELECT DISTINCT pid, process FROM _threads ORDER BY pid"):
        yield {"ph": "M", "name": "process_name", "pid": pid, "args": {"name": name}}
        yield {"ph": "M", "name": "process_sort_index", "pid": pid, "args": {"sort_index": pid}}
    threads = {row[0]: row for row in workspace.rows("SELECT tid, pid, thread FROM _threads")}
    tracks = {(tid, 0): tid for tid in threads} | lanes
    for order, ((parent, lane), tid) in enumerate(sorted(tracks.items())):
        _, pid, name = threads[parent]
        track = {"ph": "M", "pid": pid, "tid": tid}
        name += f" (overlap {lane})" if lane else ""
        yield track | {"name": "thread_name", "args": {"name": name}}
        yield track | {"name": "thread_sort_index", "args": {"sort_index": order}}


def _warn_of_unaligned(workspace: Workspace) -> None:
    for (path,) in workspace.rows(
        """SELECT path FROM _traces SEMI JOIN _picked_kinds USING (trace)
        QUALIFY count(*) OVER (PARTITION BY run) > 1 AND start_time_ns IS NULL ORDER BY path"""
    ):
        warn(f"{path} has no wall clock, so it starts at 0 and may not line up with other hosts.")
