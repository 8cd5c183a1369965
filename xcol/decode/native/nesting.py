"""Parents, depths and self times, in one pass over rows in nesting order.

A stack holds the events that may still contain a later one. An event that ends after the top of
the stack retires it: whatever that one could still contain, the newcomer does, and starts later.
"""

from typing import Final

import cython
from cython.cimports.libc.stdint import int32_t, int64_t
from cython.cimports.libc.stdlib import free, malloc

from xcol import limits
from xcol.decode.native.memory import Vector, append, extend, release
from xcol.decode.native.rows import (
    CARRIED,
    HAS_DEVICE_CLOCK,
    HELD_BACK,
    IS_OP,
    Row,
    RowPointer,
    Rows,
)
from xcol.errors import TraceError

# Events nest among all events; ops also among the ops that share their clock.
EVENT_STACK: Final = 0
OP_STACK: Final = 1
DEVICE_OP_STACK: Final = 2
STACK_COUNT: Final = 3

# `covered` is where the children seen so far end.
Frame = cython.struct(row=RowPointer, start=int64_t, end=int64_t, covered=int64_t)
FramePointer = cython.typedef(cython.pointer[Frame])


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def top(stack: cython.pointer[Vector]) -> FramePointer:
    return cython.cast(FramePointer, stack.data + stack.size) - 1


@cython.cfunc
@cython.inline
@cython.nogil
def pop(stack: cython.pointer[Vector], closed: cython.pointer[Vector]) -> cython.int:
    row: RowPointer = top(stack).row
    if row.flags & CARRIED:
        if row.open_frames == 1:
            if closed != cython.NULL:
                append(closed, row, cython.sizeof(Row))
            free(row)
        else:
            row.open_frames -= 1
    stack.size -= cython.sizeof(Frame)
    return 0


@cython.cfunc
@cython.inline
@cython.nogil
def push(
    stack: cython.pointer[Vector],
    closed: cython.pointer[Vector],
    row: RowPointer,
    start: int64_t,
    duration: int64_t,
) -> int64_t:
    """Puts a row on its parent; gives the time of the parent that it is the first to cover."""
    end: int64_t = start + max(duration, 0)
    while stack.size and (top(stack).end < end or top(stack).start > start):
        pop(stack, closed)
    newly_covered: int64_t = 0
    if stack.size and end > top(stack).covered:
        newly_covered = end - max(start, top(stack).covered)
        top(stack).covered = end
    cython.cast(FramePointer, extend(stack, cython.sizeof(Frame)))[0] = Frame(row, start, end, start)
    return newly_covered


@cython.final
@cython.cclass
class Nester:
    """Takes the batches of a trace in order. A timeline may go on from one to the next."""

    stacks: Vector[STACK_COUNT]
    timeline: int32_t
    max_stack_size: int64_t

    def __init__(self) -> None:
        self.max_stack_size = limits.EVENT_DEPTH * cython.sizeof(Frame)

    def __dealloc__(self):
        self.close_timeline(cython.NULL)
        index: cython.int
        for index in range(STACK_COUNT):
            release(self.stacks + index)

    def nest(self, batch: Rows, continues: cython.bint) -> None:
        """`continues` says that the batch's last timeline goes on in the next."""
        order = cython.cast(cython.pointer[RowPointer], batch.order.data)
        closed: cython.pointer[Vector] = cython.address(batch.closed)
        index: int64_t
        try:
            with cython.nogil:
                for index in range(batch.order.size // cython.sizeof(RowPointer)):
                    self.place(order[index], closed)
                if self.stacks[EVENT_STACK].size > self.max_stack_size:
                    with cython.gil:
                        raise TraceError(
                            f"nests events more than {limits.EVENT_DEPTH:,} deep, which is xcol's "
                            "limit. Check that the program that wrote it sets their times."
                        )
                if continues:
                    self.carry_open_rows()
                else:
                    self.close_timeline(closed)
        except BaseException:
            # No frame may outlive the batch that it points into.
            self.close_timeline(cython.NULL)
            raise

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(-1)
    def place(self, row: RowPointer, closed: cython.pointer[Vector]) -> cython.int:
        if row.timeline != self.timeline:
            self.close_timeline(closed)
            self.timeline = row.timeline
        stack: cython.pointer[Vector] = self.stacks + EVENT_STACK
        covered: int64_t = push(stack, closed, row, row.start, row.duration)
        row.depth = stack.size // cython.sizeof(Frame) - 1
        if row.depth:
            parent: RowPointer = top(stack)[-1].row
            parent.child_time += covered
            row.parent_distance = row.event_id - parent.event_id
        if row.flags & IS_OP:
            stack = self.stacks + (DEVICE_OP_STACK if row.flags & HAS_DEVICE_CLOCK else OP_STACK)
            covered = push(stack, closed, row, row.op_start, row.op_duration)
            if covered:
                top(stack)[-1].row.op_child_time += covered
        return 0

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def close_timeline(self, closed: cython.pointer[Vector]) -> cython.int:
        index: cython.int
        for index in range(STACK_COUNT):
            while self.stacks[index].size:
                pop(self.stacks + index, closed)
        return 0

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def carry_open_rows(self) -> cython.int:
        """Moves the rows that frames point at out of their batch, which is about to be written."""
        index: cython.int
        for index in range(STACK_COUNT):
            frames = cython.cast(FramePointer, self.stacks[index].data)
            at: int64_t = self.stacks[index].size // cython.sizeof(Frame) - 1
            while at >= 0 and not frames[at].row.flags & CARRIED:
                frames[at].row = carried_copy(frames[at].row)
                at -= 1
        return 0


@cython.cfunc
@cython.nogil
def carried_copy(row: RowPointer) -> RowPointer:
    # A held-back row's own fields are dead, so one of them remembers its copy for a second frame.
    if not row.flags & HELD_BACK:
        copy = cython.cast(RowPointer, malloc(cython.sizeof(Row)))
        if copy == cython.NULL:
            raise MemoryError
        copy[0] = row[0]
        copy.flags |= CARRIED
        row.flags |= HELD_BACK
        row.parent_distance = cython.cast(cython.Py_ssize_t, copy)
    copy = cython.cast(RowPointer, cython.cast(cython.Py_ssize_t, row.parent_distance))
    copy.open_frames += 1
    return copy
