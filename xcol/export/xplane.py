"""The chosen events of one trace as an XSpace, which XProf reads."""

import tempfile
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterator

from xcol.errors import XcolError
from xcol.export.pieces import build_templates, render
from xcol.export.planes import UNDEFINED_ID, Dictionary, Plane, Row
from xcol.export.spool import Part, Spool, check_size, field, length
from xcol.export.workspace import Workspace, integers, script
from xcol.generated import fields
from xcol.protos import message_class

XSpace = message_class("xcol.xplane.XSpace")
XLine = message_class("xcol.xplane.XLine")
TAGS = {name: f"'{tag:02X}'" for name, tag in vars(fields).items() if isinstance(tag, int)}
# Few, as an entry may hold a whole program.
ENTRIES_AT_ONCE = 16


def xplane_trace(workspace: Workspace, is_whole: bool) -> Iterator[bytes]:
    _require_one_trace(workspace)
    workspace.run("xplane_layout", is_whole=is_whole)
    planes = _planes(workspace)
    _merge_dictionaries(workspace, planes)
    workspace.run("xplane_wire", **TAGS)
    workspace.run("xplane_events", undefined_id=UNDEFINED_ID, **TAGS)
    build_templates(workspace)
    check_size(workspace.rows(script("xplane_size"))[0][0])
    with tempfile.TemporaryFile() as file:
        spool = Spool(file)
        _spool_dictionaries(workspace, planes, spool)
        _spool_events(workspace, spool)
        parts = _space(workspace, planes, spool)
        check_size(length(parts))
        yield from spool.read(parts)


def _require_one_trace(workspace: Workspace) -> None:
    traces = workspace.rows(
        "SELECT run, host FROM _traces SEMI JOIN _picked_kinds USING (trace) ORDER BY ALL"
    )
    if len(traces) > 1:
        runs, hosts = (list(dict.fromkeys(names)) for names in zip(*traces, strict=True))
        option, names = ("--run", runs) if len(runs) > 1 else ("--host", hosts)
        listed = ", ".join(names[:20]) + (", ..." if len(names) > 20 else "")
        raise XcolError(
            f"an .xplane.pb holds one trace, and {len(traces):,} are selected. "
            f"Choose one with {option} ({listed}), or export .json for all of them."
        )


def _records(workspace: Workspace, query: str) -> Iterator[Row]:
    relation = workspace.catalog.sql(query)
    columns = relation.columns
    return (dict(zip(columns, row, strict=True)) for row in relation.iter_rows(ENTRIES_AT_ONCE))


def _planes(workspace: Workspace) -> dict[int, Plane]:
    """The plane that each kept `plane_index` goes into, in the order of the file."""
    sources = defaultdict(list)
    for row in _records(workspace, "FROM _kept_planes ORDER BY plane_index"):
        sources[row["first_index"]].append(row)
    planes = map(Plane, sources.values())
    return {source["plane_index"]: plane for plane in planes for source in plane.sources}


def _entries(workspace: Workspace, table: str, only_merged: bool = False) -> Iterator[Row]:
    planes = f"(FROM _kept_planes WHERE is_merged OR NOT {only_merged})"
    query = f"FROM {table} SEMI JOIN {planes} USING (trace, plane_index)"
    # The first record's entries keep their ids.
    return _records(workspace, query + " ORDER BY plane_index, metadata_id" * only_merged)


def _merge_dictionaries(workspace: Workspace, planes: dict[int, Plane]) -> None:
    if not (merged := {plane for plane in planes.values() if plane.is_merged}):
        return
    for row in _entries(workspace, "_stat_metadata", only_merged=True):
        planes[row["plane_index"]].note_stat(row)
    for row in _entries(workspace, "_event_metadata", only_merged=True):
        planes[row["plane_index"]].note_event(row)

    def store(table: str, ids: Dictionary) -> None:
        sources, keys = ([key[at] for key in ids.new_ids] for at in (0, 1))
        workspace.insert(table, sources, keys, list(ids.new_ids.values()))

    for plane in merged:
        store("_new_stat_ids", plane.stat_ids)
        store("_new_event_ids", plane.event_ids)


def _spool_dictionaries(workspace: Workspace, planes: dict[int, Plane], spool: Spool) -> None:
    for table, entry in (
        ("_event_metadata", Plane.event_entry),
        ("_stat_metadata", Plane.stat_entry),
    ):
        for row in _entries(workspace, table):
            plane = planes[row["plane_index"]]
            spool.add(plane, entry(plane, row))


def _spool_events(workspace: Workspace, spool: Spool) -> None:
    for pieces in render(workspace, "_wire_pieces"):
        lines, first = integers(pieces.rows.column("line_index")), 0
        while first < len(lines):
            stop = bisect_right(lines, lines[first], first)
            spool.add(lines[first], pieces.between(first, stop))
            first = stop


def _space(workspace: Workspace, planes: dict[int, Plane], spool: Spool) -> list[Part]:
    contents: dict[Plane, list[Part]] = {plane: [plane.header()] for plane in planes.values()}
    for row in _records(workspace, "FROM _kept_lines ORDER BY line_indexes[1]"):
        events = [part for line in row["line_indexes"] for part in spool.parts[line]]
        header = XLine(**row["header"]).SerializeToString()
        contents[planes[row["first_index"]]] += field(fields.XPLANE_LINES, [header, *events])
    parts: list[Part] = []
    for plane, content in contents.items():
        parts += field(fields.XSPACE_PLANES, [*content, *spool.parts[plane], plane.own_stats()])
    [notes] = _records(
        workspace,
        "SELECT errors, warnings, hostnames FROM _traces SEMI JOIN _picked_kinds USING (trace)",
    )
    return [*parts, XSpace(**notes).SerializeToString()]
