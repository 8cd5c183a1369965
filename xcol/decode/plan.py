"""Divides a trace's events into batches, so that each timeline reaches nesting in order."""

from collections.abc import Iterator
from typing import NamedTuple

from xcol.decode import _native, index


class Piece(NamedTuple):
    run: index.Run
    first_event_id: int
    base_ps: int
    line: _native.LineContext


class Task(NamedTuple):
    pieces: list[Piece]
    continues: bool  # its last timeline goes on in the next task
    needs_sort: bool  # part of a timeline that is out of order and too long for one batch

    @property
    def event_count(self) -> int:
        return sum(piece.run.size for piece in self.pieces)


def plan_tasks(timelines: list[list[Piece]]) -> Iterator[Task]:
    """Short timelines share a batch, which sorts them; a long one has batches to itself."""
    shared: list[Piece] = []
    shared_load = 0.0
    for pieces in timelines:
        load = sum(map(_load, pieces))
        if shared and shared_load + load > 1:
            yield Task(shared, False, False)
            shared, shared_load = [], 0
        if load <= 1 or len(pieces) == 1:
            shared += pieces
            shared_load += load
        else:
            groups = list(_groups(pieces))
            needs_sort = not _is_ordered(pieces)
            yield from (Task(group, group is not groups[-1], needs_sort) for group in groups)
    if shared:
        yield Task(shared, False, False)


def _load(piece: Piece) -> float:
    """The share of a batch that a piece fills."""
    run = piece.run
    return max(run.size / index.BATCH_EVENTS, (run.end - run.start) / index.BATCH_BYTES)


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
    for run, _, base_ps, _ in pieces:
        if run.first_offset <= run.last_offset:
            if latest is not None and base_ps + run.first_offset <= latest:
                return False
            latest = base_ps + run.last_offset
    return True
