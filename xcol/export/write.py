"""`xcol export`: checks the request, chooses the events and writes the file."""

import gzip
from collections.abc import Iterator
from contextlib import closing, nullcontext
from itertools import chain

from xcol.answers.output import output_file
from xcol.answers.selection import Filters, Names
from xcol.dataset import Dataset
from xcol.errors import XcolError, naming
from xcol.export.choose import choose_events
from xcol.export.clock import TimeRange, time_bounds
from xcol.sources.location import Location, StrPath
from xcol.views.database import query_errors

SUFFIXES = (".json", ".json.gz", ".xplane.pb")
# The first does for any number of events. Texts of megabytes, or a heavy `where`, cannot spill.
MEMORY_LIMITS_MIB = (320, 1280)


def export_slice(
    dataset: Dataset,
    output: StrPath,
    *,
    time: TimeRange,
    plane: Names,
    where: str | None,
    filters: Filters,
) -> int:
    """Gives the number of events written."""
    advice = "End it in .json or .json.gz for Perfetto, or in .xplane.pb for XProf."
    target = output_file(output, [dataset], SUFFIXES, advice)
    name = target.name.lower()
    bounds = time_bounds(time)
    if not any(trace.manifest["event_count"] for trace in dataset.stored.values()):
        raise XcolError("the source holds no event to export. `xcol info` may tell why.")

    def attempt(memory_mib: int | None) -> int:
        # A database of its own: the limit and the scratch tables must not outlast the export.
        scratch = Dataset(list(dataset.stored.values()), dataset.folders)
        with closing(scratch), query_errors(), naming(str(target)):
            catalog = scratch.catalog(**filters)
            scratch.warn_of_losses(catalog)
            workspace, choice = choose_events(catalog, bounds, plane, where, memory_mib)
            if name.endswith(".pb"):
                from xcol.export.xplane import xplane_trace

                _write(target, xplane_trace(workspace, choice.is_whole), False)
            else:
                from xcol.export.perfetto import json_trace

                _write(target, json_trace(workspace), name.endswith(".gz"))
        return choice.event_count

    for memory_mib in MEMORY_LIMITS_MIB:
        try:
            return attempt(memory_mib)
        except XcolError as error:
            if "Out of Memory Error" not in str(error):
                raise
    return attempt(None)


def _write(target: Location, content: Iterator[bytes | memoryview], compress: bool) -> None:
    # Whatever refuses the export does so before its first bytes, and so before anything is created.
    first = next(content)
    with (
        target.create() as file,
        gzip.GzipFile("", "wb", 1, file, mtime=0) if compress else nullcontext(file) as out,
        query_errors(),
    ):
        for data in chain([first], content):
            out.write(data)
