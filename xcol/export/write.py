"""`xcol export`: checks the request, chooses the events and writes the file."""

import gzip
import os
from collections.abc import Iterator
from contextlib import closing, nullcontext
from itertools import chain

from xcol.answers.selection import Filters, Names
from xcol.dataset import Dataset, warn_of_losses
from xcol.errors import XcolError, naming
from xcol.export.choose import choose_events
from xcol.export.clock import TimeRange, time_bounds
from xcol.sources.location import LocalPath, Location, StrPath, locate
from xcol.views.catalog import query_errors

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
    target = locate(output)
    with naming(str(target)):
        suffix = _check_target(dataset, target)
    bounds = time_bounds(time)
    if not any(trace.manifest["event_count"] for trace in dataset.stored.values()):
        raise XcolError("the source holds no event to export. `xcol info` may tell why.")

    def attempt(memory_mib: int | None) -> int:
        # A database of its own: the limit and the scratch tables must not outlast the export.
        scratch = Dataset(list(dataset.stored.values()), dataset.folders)
        with closing(scratch), query_errors(), naming(str(target)):
            catalog = scratch.catalog(**filters)
            warn_of_losses(catalog)
            workspace, choice = choose_events(catalog, bounds, plane, where, memory_mib)
            if suffix == ".xplane.pb":
                from xcol.export.xplane import xplane_trace

                _write(target, xplane_trace(workspace, choice.is_whole), False)
            else:
                from xcol.export.perfetto import json_trace

                _write(target, json_trace(workspace), suffix == ".json.gz")
        return choice.event_count

    for memory_mib in MEMORY_LIMITS_MIB:
        try:
            return attempt(memory_mib)
        except XcolError as error:
            if "Out of Memory Error" not in str(error):
                raise
    return attempt(None)


def _check_target(dataset: Dataset, target: Location) -> str:
    """Gives the suffix that decides the format."""
    suffix = next(filter(target.name.lower().endswith, SUFFIXES), None)
    if suffix is None:
        raise XcolError(
            f"{target} names no format. End it in .json or .json.gz for Perfetto, "
            "or in .xplane.pb for XProf."
        )
    if target.exists() and not target.is_file():
        raise XcolError(f"{target} is a folder. Name a file.")
    place = _real(target.absolute())
    if any(place == _real(trace.manifest["path"]) for trace in dataset.stored.values()):
        raise XcolError(f"{target} is one of the source traces. Give the export another name.")
    for folder in dataset.folders:
        if place.startswith(_real(folder.root.absolute()).rstrip("/") + "/"):
            raise XcolError(f"{target} is inside the dataset {folder.root}. Write it elsewhere.")
    return suffix


def _real(path: str) -> str:
    if "://" in path:
        return path
    return os.path.normcase(os.path.realpath(path)).replace(os.sep, "/")


def _write(target: Location, content: Iterator[bytes | memoryview], compress: bool) -> None:
    # Whatever refuses the export does so before its first bytes, and so before anything is created.
    first = next(content)
    with (
        target.create(LocalPath(os.path.dirname(target.path) or ".")) as file,
        gzip.GzipFile("", "wb", 1, file, mtime=0) if compress else nullcontext(file) as out,
        query_errors(),
    ):
        for data in chain([first], content):
            out.write(data)
