"""Runs the per-trace job on a Dask cluster that already exists."""

from collections.abc import Generator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from typing import Any

from xcol.decode.threads import thread_count
from xcol.errors import XcolError, missing_extra, warn
from xcol.store.folder import StoredTrace
from xcol.store.job import Job, Progress, run_job


def run_on_cluster(
    jobs: list[Job], scheduler: Any, threads: int | None, progress: Progress | None
) -> Generator[StoredTrace | XcolError]:
    """`scheduler` is a client or an address."""
    try:
        import distributed
    except ImportError:
        raise missing_extra("a scheduler", "dask") from None
    with ExitStack() as stack:
        client = scheduler
        if not isinstance(client, distributed.Client):
            try:
                client = stack.enter_context(distributed.Client(scheduler, set_as_default=False))
            except (OSError, ValueError) as error:
                raise XcolError(f"no Dask scheduler answers: {error}. Check its address.") from None
        if jobs and not client.nthreads():
            warn("the Dask cluster has no workers yet: waiting for one.")
        futures = {client.submit(_Work(job, threads), pure=False): job.trace for job in jobs}
        stack.callback(client.cancel, list(futures))
        for future in distributed.as_completed(futures, loop=client.loop):
            trace = futures[future]
            try:
                result = future.result()
            except Exception as error:
                result = XcolError(
                    f"{trace.label} failed on the cluster ({type(error).__name__}: "
                    f"{' '.join(str(error).split())}). "
                    "Check that the workers run and have xcol, then run the command again."
                )
            yield result
            if progress:
                progress(trace.size)


class _Work:
    """Holds the job where Dask neither looks into it nor prints it: a URL may carry a key."""

    def __init__(self, job: Job, threads: int | None) -> None:
        self._job = job
        self._threads = threads or 1  # Dask runs one task a core

    def __call__(self) -> StoredTrace | XcolError:
        if not self._job.folder.exists():
            return XcolError(
                f"{self._job.folder.root} is not there for the workers. "
                "Write to a bucket, or to a disk that they share."
            )
        threads = thread_count(self._threads)
        with ThreadPoolExecutor(threads) as pool:
            return run_job(self._job, pool, threads, lambda done: None)
