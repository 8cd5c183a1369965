"""Work on a thread pool, with results in order and a bound on how many wait."""

import os
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import Executor, Future, wait
from contextlib import contextmanager
from typing import TypeVar

from xcol.errors import XcolError

# Each batch in hand takes some 10 MB, and nesting, which goes in order, cannot feed more.
MAX_BATCHES_AHEAD = 4

Item = TypeVar("Item")
Result = TypeVar("Result")


def thread_count(threads: int | None) -> int:
    if threads is None:
        usable = getattr(os, "sched_getaffinity", None)
        return len(usable(0)) if usable else os.cpu_count() or 1
    if threads < 1:
        raise XcolError(f"threads is {threads}. Give 1 or more, or leave it out for all cores.")
    return threads


def map_ahead(
    pool: Executor, function: Callable[[Item], Result], items: Iterable[Item], ahead: int
) -> Generator[Result]:
    pending: deque[Future[Result]] = deque()
    try:
        for item in items:
            pending.append(pool.submit(function, item))
            if len(pending) > ahead:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        _call_off(pending)


@contextmanager
def all_at_once(
    pool: Executor, function: Callable[[Item], Result], items: Iterable[Item]
) -> Iterator[Iterator[Result]]:
    """Starts on every item now, and gives the results as they are asked for."""
    futures = [pool.submit(function, item) for item in items]
    try:
        yield (future.result() for future in futures)
    finally:
        _call_off(futures)


def _call_off(futures: Iterable[Future]) -> None:
    """None may still read a file once that is closed."""
    wait([future for future in futures if not future.cancel()])
