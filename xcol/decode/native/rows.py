"""A batch of events between decoding and Arrow: rows that can be sorted, nested and held back."""

from typing import Final

import cython
from cython.cimports.libc.stdint import int32_t, int64_t, uint8_t
from cython.cimports.libc.stdlib import qsort

from xcol.decode.native.memory import Buffer, Vector, allocate, append, extend, release

IS_AGGREGATE: Final = 1
IS_OP: Final = 2
HAS_DEVICE_CLOCK: Final = 4
# Still open when its batch ended. A copy is carried on, and comes out where it closes.
HELD_BACK: Final = 8
CARRIED: Final = 16

Row = cython.struct(
    event_id=int64_t,
    start=int64_t,
    duration=int64_t,
    child_time=int64_t,
    parent_distance=int64_t,
    # An op's span: on the device clock if it has one, else the same as above.
    op_start=int64_t,
    op_duration=int64_t,
    op_child_time=int64_t,
    kind=int32_t,
    depth=int32_t,
    timeline=int32_t,
    flags=uint8_t,
    open_frames=uint8_t,
)
RowPointer = cython.typedef(cython.pointer[Row])


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def precedes(a: cython.pointer[Row], b: cython.pointer[Row]) -> cython.bint:
    """Nesting order, in which a parent comes before all that it contains."""
    if a.timeline != b.timeline:
        return a.timeline < b.timeline
    if a.start != b.start:
        return a.start < b.start
    if a.duration != b.duration:
        return a.duration > b.duration
    return a.event_id < b.event_id


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def compare_rows(a: cython.p_const_void, b: cython.p_const_void) -> cython.int:
    first: RowPointer = cython.cast(cython.pointer[RowPointer], a)[0]
    second: RowPointer = cython.cast(cython.pointer[RowPointer], b)[0]
    return precedes(second, first) - precedes(first, second)


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def sort_rows(order: cython.pointer[RowPointer], count: int64_t) -> cython.void:
    """Insertion sort, as rows nearly always come sorted but for ties; qsort if that drags."""
    moves_left: int64_t = 4 * count
    index: int64_t
    for index in range(1, count):
        at: int64_t = index
        while at and precedes(order[at], order[at - 1]):
            order[at], order[at - 1] = order[at - 1], order[at]
            at -= 1
        moves_left -= index - at
        if moves_left < 0:
            qsort(order, count, cython.sizeof(RowPointer), compare_rows)
            return


@cython.cclass
class Rows:
    rows: Vector
    # Pointers to the rows that have a start, in nesting order.
    order: Vector
    # Rows of earlier batches that closed in this one.
    closed: Vector

    def __dealloc__(self):
        release(cython.address(self.rows))
        release(cython.address(self.order))
        release(cython.address(self.closed))

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def arrange(self) -> cython.int:
        count: int64_t = self.rows.size // cython.sizeof(Row)
        rows: RowPointer = cython.cast(RowPointer, self.rows.data)
        order: cython.pointer[RowPointer] = cython.cast(
            cython.pointer[RowPointer],
            extend(cython.address(self.order), count * cython.sizeof(RowPointer)),
        )
        timed: int64_t = 0
        index: int64_t
        for index in range(count):
            order[timed] = rows + index
            timed += not rows[index].flags & IS_AGGREGATE
        self.order.size = timed * cython.sizeof(RowPointer)
        sort_rows(order, timed)
        return 0

    def to_bytes(self) -> tuple:
        """The rows as they lie in memory, and the size of one: for sorting outside it."""
        return self.rows.data[: self.rows.size], cython.sizeof(Row)

    @staticmethod
    def from_bytes(data: cython.const[cython.uchar][::1]) -> Rows:
        batch: Rows = Rows()
        append(cython.address(batch.rows), cython.address(data[0]), len(data))
        batch.arrange()
        return batch

    def event_columns(self) -> tuple:
        """The row count, and a buffer for each column of the `events` table."""
        capacity: int64_t = (self.closed.size + self.rows.size) // cython.sizeof(Row)
        columns: dict = {}
        event_id = int64_column(columns, "event_id", capacity)
        kind_id = int32_column(columns, "kind_id", capacity)
        start = int64_column(columns, "start_ps", capacity)
        duration = int64_column(columns, "duration_ps", capacity)
        child_time = int64_column(columns, "child_ps", capacity)
        depth = int32_column(columns, "depth", capacity)
        parent_distance = int64_column(columns, "parent_distance", capacity)
        op_self = int64_column(columns, "op_self_ps", capacity)
        device_skew = int64_column(columns, "device_skew_ps", capacity)
        closed_count: int64_t = self.closed.size // cython.sizeof(Row)
        count: int64_t = 0
        index: int64_t
        with cython.nogil:
            for index in range(capacity):
                row: RowPointer = (
                    cython.cast(RowPointer, self.closed.data) + index
                    if index < closed_count
                    else cython.cast(RowPointer, self.rows.data) + (index - closed_count)
                )
                event_id[count] = row.event_id
                kind_id[count] = row.kind
                start[count] = row.start
                duration[count] = row.duration
                child_time[count] = row.child_time
                depth[count] = row.depth
                parent_distance[count] = row.parent_distance
                op_self[count] = row.op_duration - row.op_child_time if row.flags & IS_OP else 0
                device_skew[count] = row.op_duration - row.duration
                count += not row.flags & HELD_BACK
        return count, columns


@cython.cfunc
def int64_column(columns: dict, name: str, count: int64_t) -> cython.pointer[int64_t]:
    buffer: Buffer = allocate(8 * count)
    columns[name] = buffer
    return cython.cast(cython.pointer[int64_t], buffer.vector.data)


@cython.cfunc
def int32_column(columns: dict, name: str, count: int64_t) -> cython.pointer[int32_t]:
    buffer: Buffer = allocate(4 * count)
    columns[name] = buffer
    return cython.cast(cython.pointer[int32_t], buffer.vector.data)
