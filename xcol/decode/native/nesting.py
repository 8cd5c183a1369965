"""Parents, depths and self times, in one pass over rows in nesting order.

A stack holds the events that may still contain a later one. An event that ends after the top of
the stack retires it: whatever that one could still contain, the newcomer does, and starts later.
"""

from typing import Final

import cython
from cython.cimports.libc.stdint import int32_t, int64_t, uint64_t
from cython.cimports.libc.stdlib import calloc, free

from xcol import limits
from xcol.decode.native.memory import SLACK, Vector, append, release, reserve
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
FLAGS_ON_STACK = cython.declare(cython.int[STACK_COUNT], [0, IS_OP, IS_OP | HAS_DEVICE_CLOCK])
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
@cython.nogil
def let_go(carried: cython.pointer[Carried], closed: cython.pointer[Vector]) -> cython.int:
    if carried.frames == 1 and closed != cython.NULL:
        append(closed, carried.packed, PACKED_ROW_BYTES)
    carried.frames -= 1
    if not carried.frames:
        free(carried)
    return 0


@cython.cfunc
@cython.inline
@cython.nogil
def pop(stack: cython.pointer[Vector], closed: cython.pointer[Vector]) -> cython.int:
    if cython.unlikely(top(stack).carried != cython.NULL):
        let_go(top(stack).carried, closed)
        top(stack).carried = cython.NULL
    stack.size -= cython.sizeof(Frame)
    return 0


@cython.cfunc
@cython.inline
@cython.nogil
def nest_on(
    kept: cython.pointer[Vector], which: cython.int, batch: Rows, closed: cython.pointer[Vector]
) -> cython.int:
    """Passes the rows that belong on one stack over it. Each call is compiled for its `which`."""
    # Copies stay in registers, where the originals would be read again after every store.
    copy: Vector = kept[0]
    stack: cython.pointer[Vector] = cython.address(copy)
    columns: Columns = batch.columns
    order = cython.cast(cython.pointer[int32_t], batch.order.vector.data)
    timeline: int32_t = columns.timeline[order[0]]
    index: int64_t
    for index in range(batch.order_count):
        row: int64_t = order[index]
        if which != EVENT_STACK and columns.flags[row] != FLAGS_ON_STACK[which]:
            continue
        start: int64_t = columns.start[row]
        duration: int64_t = columns.duration[row]
        if which == DEVICE_OP_STACK:
            start, duration = columns.device_start[row], duration + columns.device_skew[row]
        end: int64_t = start + max(duration, 0)
        if cython.unlikely(columns.timeline[row] != timeline):
            timeline = columns.timeline[row]
            while stack.size:
                pop(stack, closed)
        # Only the device clock can go back: the order is that of the other.
        while stack.size and (
            top(stack).end < end or (which == DEVICE_OP_STACK and top(stack).start > start)
        ):
            pop(stack, closed)
        if stack.size:
            parent: FramePointer = top(stack)
            newly_covered: int64_t = max(end, parent.covered) - max(start, parent.covered)
            parent.covered = max(end, parent.covered)
            parent.total[0] += newly_covered if which == EVENT_STACK else -newly_covered
            if which == EVENT_STACK:
                columns.depth[row] = cython.cast(uint64_t, stack.size) // cython.sizeof(Frame)
                columns.parent_distance[row] = columns.event_id[row] - parent.event_id
        if cython.unlikely(stack.size + cython.sizeof(Frame) + SLACK > stack.capacity):
            kept.size = stack.size
            reserve(kept, cython.sizeof(Frame))
            copy = kept[0]
        stack.size += cython.sizeof(Frame)
        total = (columns.child_time if which == EVENT_STACK else columns.op_self) + row
        top(stack)[0] = Frame(start, end, start, total, cython.NULL, columns.event_id[row], row)
    kept.size = stack.size
    return 0


@cython.final
@cython.cclass
class Nester:
    """Takes the batches of a trace in order. One that holds a single timeline may leave it open."""

    stacks: Vector[STACK_COUNT]
    closed: Vector  # carried rows that are complete
    unused_total: int64_t  # for frames whose rows are complete

    def __dealloc__(self):
        self.close_timeline(cython.NULL)
        index: cython.int
        for index in range(STACK_COUNT):
            release(self.stacks + index)
        release(cython.address(self.closed))

    def nest(self, batch: Rows, next_start: object) -> None:
        """If the batch's last timeline goes on, no later event starts before `next_start`."""
        closed: cython.pointer[Vector] = cython.address(self.closed)
        index: cython.int
        try:
            with cython.nogil:
                if batch.order_count:
                    nest_on(self.stacks + EVENT_STACK, EVENT_STACK, batch, closed)
                if batch.all_flags & IS_OP:
                    nest_on(self.stacks + OP_STACK, OP_STACK, batch, closed)
                if batch.all_flags & HAS_DEVICE_CLOCK:
                    nest_on(self.stacks + DEVICE_OP_STACK, DEVICE_OP_STACK, batch, closed)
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
