"""The ways in: convert traces, or open them."""

import os
import shutil
from collections.abc import Callable, Iterable, Mapping
from contextlib import closing, suppress
from typing import TYPE_CHECKING, Any, Unpack

from xcol.errors import XcolError, warn
from xcol.sources.discover import Bytes, Source, TraceFile, as_list, discover
from xcol.sources.location import LocalPath, StrPath, locate
from xcol.store.cache import Cache
from xcol.store.folder import FORMAT_VERSION, TABLES, DatasetFolder, StoredTrace

if TYPE_CHECKING:
    from duckdb import DuckDBPyRelation

    from xcol.answers.selection import Filters
    from xcol.dataset import Dataset

StartProgress = Callable[[int], Callable[[float], None]]


def convert(
    sources: Source | Iterable[Source],
    output: StrPath,
    *,
    name: str | None = None,
    run_name: str | None = None,
    overwrite: bool = False,
    salvage: bool = False,
    threads: int | None = None,
    scheduler: Any = None,
) -> "Dataset":
    """Converts traces into the dataset `output`, which is made or added to.

    If some traces fail, the others are kept and the error names each that failed. `name` is what a
    source of bytes is known by. `scheduler` is a Dask client, or the address of a scheduler.
    """
    from xcol.store.convert import convert_traces

    outcome = convert_traces(
        as_list(sources),
        output,
        name=name,
        run_name=run_name,
        overwrite=overwrite,
        salvage=salvage,
        threads=threads,
        scheduler=scheduler,
    )
    for line in outcome.remarks:
        warn(line)
    if outcome.problems:
        raise XcolError("\n".join(outcome.problems))
    return open_dataset(output)


def open_dataset(
    source: Source | Iterable[Source],
    *,
    name: str | None = None,
    threads: int | None = None,
    start_progress: StartProgress | None = None,
) -> "Dataset":
    """Opens a dataset, or raw traces through the per-user cache. One bad trace fails it all."""
    folders, raw = [], []
    for item in as_list(source):
        if folder := _as_dataset(item):
            folders.append(folder)
        else:
            raw.append(item)
    stored = [trace for folder in folders for trace in folder.traces()]
    cache = None
    if raw or not folders:
        traces, problems = discover(raw, name)
        if problems:
            raise XcolError("\n".join(problems))
        cache = Cache()
        stored += _through_cache(traces, cache, threads, start_progress)
    from xcol.dataset import Dataset

    return Dataset(stored, folders, cache)


def top(
    source: Source | Iterable[Source],
    by: str = "op",
    *,
    depth: int | None = None,
    **filters: "Unpack[Filters]",
) -> "DuckDBPyRelation":
    """`open(source).top(...)`; but by event, one raw trace is totalled as it is read."""
    return open_for_top(source, by, filters).top(by, depth=depth, **filters)


def open_for_top(
    source: Source | Iterable[Source],
    by: str,
    filters: Mapping[str, object],
    start_progress: StartProgress | None = None,
) -> "Dataset":
    sources = as_list(source)
    is_filtered = any(filters.values()) or filters.get("steps") is not None
    if by == "event" and not is_filtered and (trace := _one_uncached_trace(sources)):
        from xcol.streamed import totalled_by_event

        return totalled_by_event(trace)
    return open_dataset(sources, start_progress=start_progress)


def _one_uncached_trace(sources: list[Source]) -> TraceFile | None:
    if any(_as_dataset(source) for source in sources):
        return None
    traces, problems = discover(sources)
    if len(traces) != 1 or problems or os.path.isdir(Cache().entry(_cache_identity(traces[0]))):
        return None
    return traces[0]


def _as_dataset(source: Source) -> DatasetFolder | None:
    folder = None if isinstance(source, Bytes) else DatasetFolder(locate(source))
    return folder if folder is not None and folder.exists() else None


def _cache_identity(trace: TraceFile) -> str:
    return f"{FORMAT_VERSION}:{trace.key}:{trace.path}:{trace.stamp}"


def _through_cache(
    traces: list[TraceFile], cache: Cache, threads: int | None, start_progress: StartProgress | None
) -> list[StoredTrace]:
    entries = cache.lease([_cache_identity(trace) for trace in traces])
    folders = [DatasetFolder(LocalPath(str(entry))) for entry in entries]
    stored = {trace.manifest["trace"]: trace for folder in folders for trace in _intact(folder)}
    missing = [pair for pair in zip(traces, folders, strict=True) if pair[0].key not in stored]
    if missing:
        from xcol.decode.threads import thread_count
        from xcol.store.job import Job, run_on_threads

        total = sum(trace.size for trace, _ in missing)
        progress = start_progress(total) if start_progress else None
        jobs = [Job(trace, folder) for trace, folder in missing]
        problems = set()
        with closing(run_on_threads(jobs, thread_count(threads), progress)) as results:
            for result in results:
                if isinstance(result, XcolError):
                    problems.add(str(result))
                else:
                    stored[result.manifest["trace"]] = result
                    result.folder.sweep()
        cache.trim()
        if problems:
            raise XcolError("\n".join(sorted(problems)))
    # A run's name depends on the folder that is searched, which the entry may not remember.
    for trace in traces:
        stored[trace.key].manifest["log_folder"] = trace.log_folder
    return [stored[trace.key] for trace in traces]


def _intact(entry: DatasetFolder) -> list[StoredTrace]:
    """A cache is fair game for cleaners, so an entry that has lost a file is filled anew."""
    with suppress(XcolError):
        traces = entry.traces()
        if all(file.exists() for trace in traces for name in TABLES for file in trace.files(name)):
            return traces
    shutil.rmtree(entry.root.path, ignore_errors=True)
    return []
