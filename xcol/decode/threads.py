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
    """While the next result is not there, this thread takes on an item that no other has begun."""
    pending: deque[tuple[Item, Future[Result]]] = deque()

    def next_result() -> Result:
        for place, (item, future) in enumerate(pending):
            if not pending[0][1].done() and future.cancel():
                pending[place] = item, _worked_out(function, item)
                break
        return pending.popleft()[1].result()

    try:
        for item in items:
            pending.append((item, pool.submit(function, item)))
            if len(pending) > ahead:
                yield next_result()
        while pending:
            yield next_result()
    finally:
        _call_off(future for _, future in pending)


def _worked_out(function: Callable[[Item], Result], item: Item) -> Future[Result]:
    future: Future[Result] = Future()
    try:
        future.set_result(function(item))
    except Exception as error:  # an earlier item's must be raised first
        future.set_exception(error)
    return future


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
