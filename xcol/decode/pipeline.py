"""Takes a trace's events through their stages: decoded on threads, then nested in order."""

from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import Executor
from contextlib import ExitStack, closing
from functools import partial
from typing import TYPE_CHECKING, NamedTuple

from xcol.decode import _native
from xcol.decode.index import WrongGuessError, window_on
from xcol.decode.plan import Piece, Task
from xcol.decode.threads import MAX_BATCHES_AHEAD, map_ahead
from xcol.sources.content import SharedFile

if TYPE_CHECKING:
    from xcol.decode.sort import TimelineSorter

EARLIEST = -(2**63) + 1


class Decoded(NamedTuple):
    task: Task
    batch: _native.Batch
    new_kinds: _native.Buffer  # a Kinds message


class _Work(NamedTuple):
    task: Task
    finder: _native.KindFinder


def decode_tasks(
    file: SharedFile,
    tasks: Iterable[Task],
    pool: Executor,
    threads: int,
    with_stats: bool,
    arrange: bool,
    recount: Callable[[Piece, int], None],
) -> Generator[Decoded]:
    """In order, and with the trace's ids. `recount` hears the true size of each guessed run."""
    kinds = _native.KindTable()
    miscount = 0
    idle: list[_native.KindFinder] = []
    work = (_Work(task, idle.pop() if idle else _native.KindFinder(with_stats)) for task in tasks)
    ahead = min(threads + 1, MAX_BATCHES_AHEAD)
    with closing(map_ahead(pool, partial(_decode, file, arrange), work, ahead)) as batches:
        for (task, finder), batch in batches:
            piece = task.pieces[0]
            if piece.run.is_guess:
                recount(piece, len(batch))
            new_kinds = batch.take_ids(kinds, miscount)
            miscount += len(batch) - task.event_count
            if task.next_start is None:
                kinds.forget()
            idle.append(finder)
            yield Decoded(task, batch, new_kinds)


def _decode(file: SharedFile, arrange: bool, work: _Work) -> tuple[_Work, _native.Batch]:
    task, finder = work
    finder.begin(task.pieces[0].line)
    batch = _native.Batch(task.event_count, finder)
    window = window_on(file)
    for piece in task.pieces:
        batch.decode(window, piece.run, piece.first_event_id, piece.line)
    run, base_ps = piece.run, piece.base_ps
    if run.is_guess or (arrange and not task.needs_sort):
        batch.arrange()
    if run.is_guess and not batch.is_as_guessed(
        base_ps + run.first_offset, base_ps + run.last_offset
    ):
        raise WrongGuessError
    return work, batch


class Nesting(ExitStack):
    """Takes the batches in order. A long timeline that is out of order is sorted on the way."""

    def __init__(self) -> None:
        super().__init__()
        self._nester = _native.Nester()
        self._sorter: TimelineSorter | None = None

    def add(self, task: Task, batch: _native.Batch) -> Iterator[_native.Rows]:
        """The rows that are complete with this batch."""
        if not task.needs_sort:
            self._nester.nest(batch, task.next_start)
            yield batch
            return
        if self._sorter is None:
            from xcol.decode import sort

            self._sorter = self.enter_context(sort.TimelineSorter())
        self._sorter.add(batch)
        if task.next_start is None:
            for rows in self._sorter.in_order():
                self._nester.nest(rows, EARLIEST)
                yield rows
            self._nester.nest(rest := _native.Rows(), None)
            yield rest
            self.close()
            self._sorter = None
