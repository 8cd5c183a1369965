"""The job that threads and clusters share: one trace into one dataset, whole or not at all."""

from collections.abc import Callable, Generator
from concurrent.futures import Executor, Future, ThreadPoolExecutor, as_completed
from contextlib import closing
from functools import partial
from importlib import import_module
from threading import Event
from typing import Any, NamedTuple

from xcol.decode.opening import open_decoder, skimming_first
from xcol.errors import XcolError, naming
from xcol.sources.content import Content, open_content
from xcol.sources.discover import TraceFile
from xcol.store.folder import DatasetFolder, StoredTrace, new_version

# Hears of each further number of source bytes that is done.
Progress = Callable[[float], None]
# A second trace fills the cores while the first is in a phase that has one thread.
THREADS_PER_TRACE = 4


class Job(NamedTuple):
    trace: TraceFile
    folder: DatasetFolder
    replaces: str = ""  # a version
    run_name: str | None = None
    salvage: bool = False


def run_job(job: Job, pool: Executor, threads: int, progress: Progress) -> StoredTrace | XcolError:
    try:
        with naming(job.trace.label):
            return _convert(job, pool, threads, progress)
    except XcolError as error:
        return error


def _convert(job: Job, pool: Executor, threads: int, progress: Progress) -> StoredTrace:
    with open_content(job.trace) as content:
        content.packed.checkpoint = content.plain.checkpoint = lambda: progress(0)
        digest = pool.submit(content.packed.digest)
        attempt = partial(_attempt, job, content, digest, pool, threads, progress)
        return skimming_first(content, attempt)


def _attempt(
    job: Job,
    content: Content,
    digest: Future[str],
    pool: Executor,
    threads: int,
    progress: Progress,
    skim: bool,
) -> StoredTrace:
    trace, folder = job.trace, job.folder
    load_writer = partial(import_module, "xcol.store.writer")
    decoder = open_decoder(content, pool, threads, load_writer, job.salvage, skim)
    version = new_version(job.replaces)
    from xcol.store.writer import TraceWriter

    writer = TraceWriter(folder, f"{trace.key}-{version}", content.plain.size, pool, threads)
    try:
        with closing(decoder.tables(pool, threads)) as outputs:
            for output in outputs:
                with naming(str(folder.root)):
                    writer.write(output)
                progress(trace.size * output.done)
        with naming(str(folder.root)):
            files = writer.finish()
        manifest: dict[str, Any] = {"trace": trace.key, "version": version}
        manifest["run_name"] = job.run_name
        manifest |= trace.facts() | {"digest": digest.result()}
        manifest |= files | decoder.summary()
    except BaseException as error:
        writer.discard(error)
        # Another attempt at this very trace may have committed, and swept this one away.
        if isinstance(error, XcolError) and (winner := _committed(job)):
            return winner
        raise
    with naming(str(folder.root)):
        try:
            folder.commit(manifest)
        except OSError as error:
            # The commit may have landed with only its answer lost, so this one may be the winner.
            if version not in (stored.manifest["version"] for stored in folder.traces(trace.key)):
                writer.discard(error)
            if winner := _committed(job):
                return winner
            raise
    return StoredTrace(folder, manifest)


def _committed(job: Job) -> StoredTrace | None:
    """The job's trace, if it has been stored since the job was planned."""
    for stored in job.folder.traces(job.trace.key):
        if stored.manifest["version"] == job.replaces:
            return None
        if stored.manifest["stamp"] != job.trace.stamp:
            raise XcolError(
                f"{job.trace.label} was converted into {job.folder.root} meanwhile, with other "
                "content. Pass --overwrite to replace its trace."
            )
        return stored
    return None


def run_on_threads(
    jobs: list[Job], threads: int, progress: Progress | None
) -> Generator[StoredTrace | XcolError]:
    stopping = Event()

    def report(done: float) -> None:
        if stopping.is_set():
            raise KeyboardInterrupt
        if progress and done:
            progress(done)

    at_once = max(1, min(len(jobs), threads, 1 + -(-threads // THREADS_PER_TRACE)))
    with ThreadPoolExecutor(threads) as pool, ThreadPoolExecutor(at_once) as traces:
        try:
            share = -(-threads // at_once)
            futures = [traces.submit(run_job, job, pool, share, report) for job in jobs]
            yield from (future.result() for future in as_completed(futures))
        finally:
            stopping.set()
            traces.shutdown(cancel_futures=True)
