"""Divides a trace's events into batches, so that each timeline reaches nesting in order."""

from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

from xcol.decode import _native, index


class Piece(NamedTuple):
    run: index.Run
    first_event_id: int  # as far as the sizes of the runs before it tell
    line_index: int
    base_ps: int
    line: _native.LineContext


class Task(NamedTuple):
    pieces: list[Piece]
    next_start: int | None  # where its last timeline goes on, if it does
    needs_sort: bool  # part of a timeline that is out of order and too long for one batch

    @property
    def event_count(self) -> int:
        return sum(piece.run.size for piece in self.pieces)

    @property
    def size(self) -> int:
        return sum(piece.run.end - piece.run.start for piece in self.pieces)


def plan_tasks(timelines: list[list[Piece]]) -> Iterator[Task]:
    """Short timelines share a batch, which sorts them; a long one has batches to itself."""
    _check_guesses(timelines)
    shared: list[Piece] = []
    shared_load = 0.0
    for pieces in timelines:
        load = sum(map(_load, pieces))
        if shared and shared_load + load > 1:
            yield Task(shared, None, False)
            shared, shared_load = [], 0
        if load <= 1 or len(pieces) == 1:
            shared += pieces
            shared_load += load
        else:
            groups = list(_groups(pieces))
            needs_sort = not _is_ordered(pieces)
            for group, following in pairwise(groups):
                yield Task(group, _earliest_start(following), needs_sort)
            yield Task(groups[-1], None, needs_sort)
    if shared:
        yield Task(shared, None, False)


def _check_guesses(timelines: list[list[Piece]]) -> None:
    """Guessed counts are put right as the batches pass, so those must be in the file's order."""
    guessed = [pieces for pieces in timelines if any(piece.run.is_guess for piece in pieces)]
    starts = [piece.run.start for pieces in timelines for piece in pieces]
    if guessed and not (starts == sorted(starts) and all(map(_is_ordered, guessed))):
        raise index.WrongGuessError


def _load(piece: Piece) -> float:
    """The share of a batch that a piece fills. A guessed one has a batch to itself."""
    run = piece.run
    return max(run.size / index.BATCH_EVENTS, (run.end - run.start) / index.BATCH_BYTES)


def _earliest_start(pieces: list[Piece]) -> int:
    """Within int64: a time beyond it is refused as its event is decoded."""
    timed = [piece for piece in pieces if piece.run.first_offset <= piece.run.last_offset]
    start = min((piece.base_ps + piece.run.first_offset for piece in timed), default=-(2**63))
    return max(-(2**63), min(start, 2**63 - 1))


def _groups(pieces: list[Piece]) -> Iterator[list[Piece]]:
    group: list[Piece] = []
    load = 0.0
    for piece in pieces:
        if group and load + _load(piece) > 1:
            yield group
            group, load = [], 0
        group.append(piece)
        load += _load(piece)
    yield group


def _is_ordered(pieces: list[Piece]) -> bool:
    """Whether each piece starts after the one before it. A batch sorts its own pieces."""
    latest = None
    for run, _, _, base_ps, _ in pieces:
        if run.first_offset <= run.last_offset:
            if latest is not None and base_ps + run.first_offset <= latest:
                return False
            latest = base_ps + run.last_offset
    return True
