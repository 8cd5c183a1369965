"""Grows a dataset: decides which traces are new, changed or known, and converts the new ones."""

from collections import defaultdict
from collections.abc import Callable
from contextlib import closing, suppress
from typing import Any, NamedTuple

from xcol.decode.threads import thread_count
from xcol.errors import XcolError, naming
from xcol.sources.content import open_packed
from xcol.sources.discover import Bytes, Source, TraceFile, discover
from xcol.sources.location import StrPath, locate
from xcol.store.folder import DatasetFolder, StoredTrace
from xcol.store.job import Job, Progress, run_on_threads


class Outcome(NamedTuple):
    converted: list[StoredTrace]
    skipped: list[TraceFile]
    remarks: list[str]  # what the user would not expect: a copy skipped, a file salvaged
    problems: list[str]


def convert_traces(
    sources: list[Source],
    output: StrPath,
    *,
    name: str | None = None,
    run_name: str | None = None,
    overwrite: bool = False,
    salvage: bool = False,
    threads: int | None = None,
    scheduler: Any = None,
    start_progress: Callable[[int], Progress] | None = None,
) -> Outcome:
    """`start_progress` is told the bytes to convert."""
    cores = thread_count(threads)
    folder = DatasetFolder(locate(output))
    traces, problems = discover(sources, name)
    outcome = Outcome([], [], [], problems)
    if not traces:
        _refuse_datasets(sources)
        return outcome
    with naming(str(folder.root)):
        had_folder = folder.root.exists()
    is_new = not folder.exists()
    is_ours = False
    try:
        folder.ensure()
        is_ours = True
        jobs = [
            Job(trace, folder, replaces, run_name or known_run, salvage)
            for trace, replaces, known_run in _select(traces, folder, run_name, overwrite, outcome)
        ]
        progress = start_progress(sum(job.trace.size for job in jobs)) if start_progress else None
        if scheduler is None:
            results = run_on_threads(jobs, cores, progress)
        else:
            from xcol.store.cluster import run_on_cluster

            results = run_on_cluster(jobs, scheduler, threads, progress)
        with closing(results):
            for result in results:
                _record(result, outcome)
        folder.ensure()  # a failing convert beside this one may have taken the marker back
        folder.sweep()
    except XcolError as error:
        problems.append(str(error))
    if is_new and problems and not outcome.converted:
        if is_ours or not had_folder:
            folder.remove_if_unused()
        if not had_folder:
            folder.root.remove_if_empty()
    problems[:] = sorted(set(problems))
    return outcome


def _refuse_datasets(sources: list[Source]) -> None:
    for source in sources:
        dataset = None
        with suppress(XcolError):
            if not isinstance(source, Bytes) and DatasetFolder(root := locate(source)).exists():
                dataset = root
        if dataset:
            raise XcolError(f"{dataset} is a dataset already. Query it, or copy its folder.")


def _record(result: StoredTrace | XcolError, outcome: Outcome) -> None:
    if isinstance(result, XcolError):
        outcome.problems.append(str(result))
        return
    outcome.converted.append(result)
    if result.manifest["truncated_at"] is not None:
        outcome.remarks.append(
            f"{result.manifest['path']} is truncated: only its whole planes or records are kept"
        )


def _select(
    traces: list[TraceFile],
    folder: DatasetFolder,
    run_name: str | None,
    overwrite: bool,
    outcome: Outcome,
) -> list[tuple[TraceFile, str, str | None]]:
    """The traces to convert, each with the version and run name of the one that it replaces."""
    stored = {trace.manifest["trace"]: trace.manifest for trace in folder.traces()}
    # A file that is given now under its own path has not moved, however like another it is.
    elsewhere = defaultdict(list)
    for key in stored.keys() - {trace.key for trace in traces}:
        elsewhere[stored[key]["path"].rpartition("/")[2], stored[key]["size_bytes"]].append(
            stored[key]
        )
    selected: list[tuple[TraceFile, str, str | None]] = []
    for trace in traces:
        known = stored.get(trace.key)
        candidates = [known] if known else elsewhere[trace.name, trace.size]
        try:
            same = known if known and known["stamp"] == trace.stamp else _twin(trace, candidates)
        except XcolError as error:
            outcome.problems.append(str(error))
            continue
        if same is None and known is None:
            selected.append((trace, "", None))
        elif same is None and known and overwrite:
            selected.append((trace, known["version"], known["run_name"]))
        elif same is None:
            outcome.problems.append(
                f"{trace.label} has changed since it was converted into {folder.root}. "
                "Pass --overwrite to replace its trace."
            )
        else:
            candidates.remove(same)
            outcome.skipped.append(trace)
            if not known:
                outcome.remarks.append(
                    f"{trace.label} is skipped: it is stored already, from {same['path']}"
                )
            if run_name and same["run_name"] != run_name:
                with naming(str(folder.root)):
                    folder.amend(same | {"run_name": run_name})
    return selected


def _twin(trace: TraceFile, manifests: list[dict[str, Any]]) -> dict[str, Any] | None:
    """The one of these stored traces that has the file's bytes."""
    # A pipe has no size, and can be read only once.
    if not trace.size or all(manifest["size_bytes"] != trace.size for manifest in manifests):
        return None
    with naming(trace.label), open_packed(trace) as file:
        digest = file.digest()
    return next((manifest for manifest in manifests if manifest["digest"] == digest), None)
