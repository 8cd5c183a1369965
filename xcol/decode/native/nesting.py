"""Parents, depths and self times, in one pass over rows in nesting order.

A stack holds the events that may still contain a later one. An event that ends after the top of
the stack retires it: whatever that one could still contain, the newcomer does, and starts later.
"""

from typing import Final

import cython
from cython.cimports.libc.stdint import int32_t, int64_t
from cython.cimports.libc.stdlib import calloc, free

from xcol import limits
from xcol.decode.native.memory import Vector, append, extend, release
from xcol.decode.native.rows import (
    COLUMN_COUNT,
    COLUMNS,
    HAS_DEVICE_CLOCK,
    HELD_BACK,
    IS_OP,
    PACKED_ROW_BYTES,
    Columns,
    Rows,
)
from xcol.errors import TraceError

# Events nest among all events; ops also among the ops that share their clock.
EVENT_STACK: Final = 0
OP_STACK: Final = 1
DEVICE_OP_STACK: Final = 2
STACK_COUNT: Final = 3
OUTLIVED: Final = -1

# A row that outlives its batch, and the number of frames that point at it.
Carried = cython.struct(packed=int64_t[COLUMN_COUNT], frames=cython.int)
Frame = cython.struct(
    start=int64_t,
    end=int64_t,
    covered=int64_t,  # where the children seen so far end
    total=cython.pointer[int64_t],  # the row's child time, or an op's self time
    carried=cython.pointer[Carried],
    event_id=int32_t,
    row=int32_t,  # OUTLIVED once its batch has gone
)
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
    carried: cython.pointer[Carried] = top(stack).carried
    if cython.unlikely(carried != cython.NULL):
        if carried.frames == 1 and closed != cython.NULL:
            append(closed, carried.packed, PACKED_ROW_BYTES)
        carried.frames -= 1
        if not carried.frames:
            free(carried)
    stack.size -= cython.sizeof(Frame)
    return 0


@cython.cfunc
@cython.inline
@cython.nogil
def push(stack: cython.pointer[Vector], closed: cython.pointer[Vector], frame: Frame) -> int64_t:
    """Puts a frame on its parent; gives the time of the parent that it is the first to cover."""
    while stack.size and (top(stack).end < frame.end or top(stack).start > frame.start):
        pop(stack, closed)
    newly_covered: int64_t = 0
    if stack.size:
        newly_covered = max(frame.end, top(stack).covered) - max(frame.start, top(stack).covered)
        top(stack).covered = max(frame.end, top(stack).covered)
    cython.cast(FramePointer, extend(stack, cython.sizeof(Frame)))[0] = frame
    return newly_covered


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def frame_of(
    start: int64_t,
    duration: int64_t,
    total: cython.pointer[int64_t],
    event_id: int32_t,
    row: int32_t,
) -> Frame:
    return Frame(start, start + max(duration, 0), start, total, cython.NULL, event_id, row)


@cython.final
@cython.cclass
class Nester:
    """Takes the batches of a trace in order. A timeline may go on from one to the next."""

    stacks: Vector[STACK_COUNT]
    closed: Vector  # carried rows that are complete
    timeline: int32_t
    unused_total: int64_t  # for frames whose rows are complete

    def __dealloc__(self):
        self.close_timeline(cython.NULL)
        index: cython.int
        for index in range(STACK_COUNT):
            release(self.stacks + index)
        release(cython.address(self.closed))

    def nest(self, batch: Rows, next_start: object) -> None:
        """If the batch's last timeline goes on, no later event starts before `next_start`."""
        order = cython.cast(cython.pointer[int32_t], batch.order.vector.data)
        columns: Columns = batch.columns
        closed: cython.pointer[Vector] = cython.address(self.closed)
        index: int32_t
        try:
            with cython.nogil:
                for index in range(batch.order_count):
                    self.place(cython.address(columns), order[index])
            if self.stacks[EVENT_STACK].size // cython.sizeof(Frame) > limits.EVENT_DEPTH:
                raise TraceError(
                    f"nests events more than {limits.EVENT_DEPTH:,} deep, which is xcol's limit. "
                    "Check that the program that wrote it sets their times."
                )
            if next_start is None:
                self.close_timeline(closed)
            for index in (EVENT_STACK, OP_STACK):
                while self.stacks[index].size and top(self.stacks + index).end < next_start:
                    pop(self.stacks + index, closed)
            batch.exchange_rows(self.carry_open_rows(batch), closed)
        except BaseException:
            # No frame may outlive the batch that it points into.
            self.close_timeline(cython.NULL)
            raise

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(-1)
    def place(self, columns: cython.pointer[Columns], row: int32_t) -> cython.int:
        closed: cython.pointer[Vector] = cython.address(self.closed)
        if columns.timeline[row] != self.timeline:
            self.close_timeline(closed)
            self.timeline = columns.timeline[row]
        event_id: int32_t = columns.event_id[row]
        start: int64_t = columns.start[row]
        duration: int64_t = columns.duration[row]
        stack: cython.pointer[Vector] = self.stacks + EVENT_STACK
        covered: int64_t = push(
            stack, closed, frame_of(start, duration, columns.child_time + row, event_id, row)
        )
        if stack.size > cython.sizeof(Frame):
            parent: FramePointer = top(stack) - 1
            parent.total[0] += covered
            columns.depth[row] = stack.size // cython.sizeof(Frame) - 1
            columns.parent_distance[row] = event_id - parent.event_id
        if columns.flags[row] & IS_OP:
            stack = self.stacks + (
                DEVICE_OP_STACK if columns.flags[row] & HAS_DEVICE_CLOCK else OP_STACK
            )
            start, duration = columns.device_start[row], duration + columns.device_skew[row]
            covered = push(
                stack, closed, frame_of(start, duration, columns.op_self + row, event_id, row)
            )
            if covered:
                top(stack)[-1].total[0] -= covered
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
    def carry_open_rows(self, batch: Rows) -> int32_t:
        """Copies the rows that frames point at out of their batch; gives the first of them."""
        first: int32_t = batch.count
        # A held-back row's own values are dead, so one of them leads a second frame to its copy.
        copies = cython.cast(cython.pointer[cython.p_void], batch.columns.start)
        index: cython.int
        for index in range(STACK_COUNT):
            cell: cython.int = list(COLUMNS).index("op_self_ps" if index else "child_ps")
            bottom = cython.cast(FramePointer, self.stacks[index].data)
            at: int64_t = self.stacks[index].size // cython.sizeof(Frame) - 1
            while at >= 0 and bottom[at].row != OUTLIVED:
                frame: FramePointer = bottom + at
                row: int32_t = frame.row
                frame.row = OUTLIVED
                at -= 1
                # No later child can change a row that is covered to its end, so it need not wait.
                if frame.covered == frame.end:
                    frame.total = cython.address(self.unused_total)
                    continue
                if not batch.columns.flags[row] & HELD_BACK:
                    copy: cython.p_void = calloc(1, cython.sizeof(Carried))
                    if copy == cython.NULL:
                        raise MemoryError
                    batch.pack_row(row, cython.cast(cython.p_uchar, copy))
                    batch.columns.flags[row] |= HELD_BACK
                    copies[row] = copy
                frame.carried = cython.cast(cython.pointer[Carried], copies[row])
                frame.carried.frames += 1
                frame.total = frame.carried.packed + cell
                first = min(first, row)
        return first
