"""A batch of events as columns, which nesting completes in place and Arrow then takes over."""

from typing import Final

import cython
from cython.cimports.libc.stdint import int32_t, int64_t, uint8_t
from cython.cimports.libc.stdlib import qsort
from cython.cimports.libc.string import memcpy, memmove

from xcol.decode.native.memory import Buffer, Vector, allocate, append, enlarge, point_at

IS_AGGREGATE: Final = 1
IS_OP: Final = 2
HAS_DEVICE_CLOCK: Final = 4
# Still open when its batch ended. A copy is carried on, and comes out where it closes.
HELD_BACK: Final = 8

# The `events` table, then what only nesting needs; with the bytes of a value.
COLUMNS = {
    "event_id": 4,
    "kind_id": 4,
    "start_ps": 8,
    "duration_ps": 8,
    "child_ps": 8,
    "depth": 4,
    "parent_distance": 4,
    "op_self_ps": 8,
    "device_skew_ps": 8,
    "device_start_ps": 8,
    "timeline": 4,
    "flags": 1,
}
COLUMN_COUNT: Final = 12
PACKED_ROW_BYTES: Final = 8 * COLUMN_COUNT
WIDTHS = cython.declare(int64_t[COLUMN_COUNT], list(COLUMNS.values()))
Columns = cython.struct(
    event_id=cython.pointer[int32_t],
    kind=cython.pointer[int32_t],
    start=cython.pointer[int64_t],
    duration=cython.pointer[int64_t],
    child_time=cython.pointer[int64_t],
    depth=cython.pointer[int32_t],
    parent_distance=cython.pointer[int32_t],
    op_self=cython.pointer[int64_t],
    device_skew=cython.pointer[int64_t],
    device_start=cython.pointer[int64_t],
    timeline=cython.pointer[int32_t],
    flags=cython.pointer[uint8_t],
)
SortKey = cython.struct(timeline=int32_t, row=int32_t, start=int64_t, duration=int64_t)


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def precedes(a: SortKey, b: SortKey) -> cython.bint:
    """Nesting order, in which a parent comes before all that it contains."""
    if a.timeline != b.timeline:
        return a.timeline < b.timeline
    if a.start != b.start:
        return a.start < b.start
    if a.duration != b.duration:
        return a.duration > b.duration
    return a.row < b.row


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def compare_keys(a: cython.p_const_void, b: cython.p_const_void) -> cython.int:
    first: SortKey = cython.cast(cython.pointer[SortKey], a)[0]
    second: SortKey = cython.cast(cython.pointer[SortKey], b)[0]
    return precedes(second, first) - precedes(first, second)


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def sort_key(columns: cython.pointer[Columns], row: int32_t) -> SortKey:
    return SortKey(columns.timeline[row], row, columns.start[row], columns.duration[row])


@cython.cclass
class Rows:
    count: int32_t
    capacity: int32_t
    columns: Columns
    buffers: dict
    # The rows that have a start, in nesting order.
    order: Buffer
    order_count: int32_t
    all_flags: cython.int  # of those rows

    def __init__(self, capacity: int32_t = 0):
        self.capacity = capacity
        self.buffers = {name: allocate(width * capacity) for name, width in COLUMNS.items()}
        self.order = allocate(0)
        point_at(self.buffers, cython.address(self.columns))

    @staticmethod
    def from_columns(count: int32_t, columns: dict) -> object:
        """The inverse of `event_columns`."""
        rows: Rows = Rows(count)
        for name, width in COLUMNS.items():
            memoryview(rows.buffers[name])[:] = memoryview(columns[name]).cast("B")[: width * count]
        rows.count = count
        rows.arrange()
        return rows

    def __len__(self) -> int:
        return self.count

    def event_columns(self) -> tuple:
        """The row count, and a buffer for each of COLUMNS."""
        return self.count, self.buffers

    def arrange(self) -> None:
        """Insertion sort, as rows nearly always come sorted but for ties; qsort if that drags."""
        self.order = allocate(4 * self.count)
        order = cython.cast(cython.pointer[int32_t], self.order.vector.data)
        columns: Columns = self.columns
        moves_left: int64_t = 4 * self.count
        count: int32_t = 0
        all_flags: cython.int = 0
        # Of the last row in order so far.
        timeline: int32_t = -1
        start: int64_t = 0
        row: int32_t
        with cython.nogil:
            for row in range(self.count):
                if cython.unlikely(columns.flags[row] & IS_AGGREGATE):
                    continue
                all_flags |= columns.flags[row]
                if cython.likely(columns.start[row] > start and columns.timeline[row] == timeline):
                    start = columns.start[row]
                    order[count] = row
                    count += 1
                    continue
                key: SortKey = sort_key(cython.address(columns), row)
                at: int32_t = count
                while (
                    at
                    and moves_left
                    and precedes(key, sort_key(cython.address(columns), order[at - 1]))
                ):
                    order[at] = order[at - 1]
                    at -= 1
                    moves_left -= 1
                order[at] = row
                timeline, start = columns.timeline[order[count]], columns.start[order[count]]
                count += 1
        self.order_count, self.all_flags = count, all_flags
        if not moves_left:
            storage: Buffer = allocate(count * cython.sizeof(SortKey))
            keys = cython.cast(cython.pointer[SortKey], storage.vector.data)
            with cython.nogil:
                for row in range(count):
                    keys[row] = sort_key(cython.address(columns), order[row])
                qsort(keys, count, cython.sizeof(SortKey), compare_keys)
                for row in range(count):
                    order[row] = keys[row].row

    @cython.cfunc
    def grow(self) -> cython.int:
        self.capacity = 2 * self.capacity + 1
        return enlarge(self.buffers, COLUMNS, self.capacity, cython.address(self.columns))

    @cython.cfunc
    def pack_row(self, row: int32_t, packed: cython.p_uchar) -> cython.int:
        """Copies a row out, a column to each eight bytes."""
        pointers = cython.cast(cython.pointer[cython.p_uchar], cython.address(self.columns))
        index: cython.int
        for index in range(COLUMN_COUNT):
            memcpy(packed + 8 * index, pointers[index] + WIDTHS[index] * row, WIDTHS[index])
        return 0

    @cython.cfunc
    def exchange_rows(self, first_held_back: int32_t, closed: cython.pointer[Vector]) -> cython.int:
        """Drops the rows that are held back, and adds the packed rows that closed here."""
        added: int64_t = closed.size // PACKED_ROW_BYTES
        kept: int64_t = first_held_back
        row: int64_t = first_held_back
        index: cython.int
        buffer: Buffer
        pointers = cython.cast(cython.pointer[cython.p_uchar], cython.address(self.columns))
        while row < self.count:
            start: int64_t = row + 1
            row = start
            while row < self.count and not self.columns.flags[row] & HELD_BACK:
                row += 1
            for index in range(COLUMN_COUNT):
                width: int64_t = WIDTHS[index]
                column: cython.p_uchar = pointers[index]
                memmove(column + width * kept, column + width * start, width * (row - start))
            kept += row - start
        for index, buffer in enumerate(self.buffers.values()):
            buffer.vector.size = WIDTHS[index] * kept
            for row in range(added):
                value: cython.p_uchar = closed.data + PACKED_ROW_BYTES * row + 8 * index
                append(cython.address(buffer.vector), value, WIDTHS[index])
        self.count = kept + added
        closed.size = 0
        return point_at(self.buffers, cython.address(self.columns))
