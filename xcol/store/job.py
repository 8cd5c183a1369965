"""The job that threads and clusters share: one trace into one dataset, whole or not at all."""

from collections.abc import Callable, Generator
from concurrent.futures import Executor, ThreadPoolExecutor, as_completed
from contextlib import closing
from importlib import import_module
from threading import Event
from typing import Any, NamedTuple

from xcol.decode.index import index_trace
from xcol.errors import XcolError, naming
from xcol.sources.content import open_content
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
    trace, folder = job.trace, job.folder
    # The first pass holds no GIL, so the import costs it no time.
    loading = pool.submit(import_module, "xcol.store.writer")
    with open_content(trace) as content:
        index = index_trace(content, pool, job.salvage)
        digest = pool.submit(content.packed.digest)
        loading.result()
        from xcol.decode.trace import TraceDecoder
        from xcol.store.writer import TraceWriter

        decoder = TraceDecoder(content, index)
        version = new_version(job.replaces)
        writer = TraceWriter(folder, f"{trace.key}-{version}", decoder.event_count, pool, threads)
        try:
            with closing(decoder.tables(pool, threads)) as outputs:
                for output in outputs:
                    with naming(str(folder.root)):
                        writer.write(output)
                    progress(trace.size * output.events / (decoder.event_count or 1))
            with naming(str(folder.root)):
                files = writer.finish()
            digest.result()
        except BaseException as error:
            writer.discard(error)
            # A later attempt at this very trace has committed, and swept this one away.
            if (
                isinstance(error, XcolError)
                and folder.latest_versions().get(trace.key, "") > version
            ):
                return next(
                    rival for rival in folder.traces() if rival.manifest["trace"] == trace.key
                )
            raise
    source = {
        "path": trace.path,
        "size_bytes": trace.size,
        "stamp": trace.stamp,
        "digest": digest.result(),
    }
    manifest: dict[str, Any] = {"trace": trace.key, "version": version, "run_name": job.run_name}
    manifest |= source | files | decoder.summary()
    with naming(str(folder.root)):
        try:
            folder.commit(manifest)
        except OSError as error:
            if folder.latest_versions().get(trace.key) != version:
                writer.discard(error)
            raise
    return StoredTrace(folder, manifest)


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
