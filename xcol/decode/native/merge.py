"""Merges like events into one row that stands for many, for a query that only adds them up."""

import cython
from cython.cimports.libc.stdint import int32_t, int64_t

from xcol.decode.native.events import sum_overflows
from xcol.decode.native.memory import Buffer, Vector, allocate, append, append_zeros, release
from xcol.decode.native.rows import Columns, Rows

MERGED_COLUMNS = ["kind_id", "weight", "duration_ps", "child_ps"]
Merged = cython.struct(kind=int64_t, weight=int64_t, duration=int64_t, child_time=int64_t)


@cython.final
@cython.cclass
class Merger:
    open_rows: Vector  # one for each kind
    full_rows: Vector  # one more event would overflow these

    def __dealloc__(self):
        release(cython.address(self.open_rows))
        release(cython.address(self.full_rows))

    def add(self, rows: Rows) -> None:
        columns: Columns = rows.columns
        vector: cython.pointer[Vector] = cython.address(self.open_rows)
        row: int32_t
        with cython.nogil:
            for row in range(rows.count):
                kind: int64_t = columns.kind[row]
                if cython.unlikely(kind * cython.sizeof(Merged) >= vector.size):
                    append_zeros(vector, (kind + 1) * cython.sizeof(Merged) - vector.size)
                merged = cython.cast(cython.pointer[Merged], vector.data) + kind
                duration: int64_t = columns.duration[row]
                child_time: int64_t = columns.child_time[row]
                if cython.unlikely(
                    sum_overflows(merged.duration, duration)
                    | sum_overflows(merged.child_time, child_time)
                ):
                    append(cython.address(self.full_rows), merged, cython.sizeof(Merged))
                    merged[0] = Merged(0, 0, 0, 0)
                merged[0] = Merged(
                    kind,
                    merged.weight + 1,
                    merged.duration + duration,
                    merged.child_time + child_time,
                )

    def columns(self) -> tuple:
        """The row count, and a buffer for each of MERGED_COLUMNS. It ends the merger's work."""
        append(cython.address(self.full_rows), self.open_rows.data, self.open_rows.size)
        count: int64_t = self.full_rows.size // cython.sizeof(Merged)
        values = cython.cast(cython.pointer[int64_t], self.full_rows.data)
        buffers: dict = {}
        place: int64_t
        row: int64_t
        for place, name in enumerate(MERGED_COLUMNS):
            column: Buffer = allocate(8 * count)
            for row in range(count):
                cython.cast(cython.pointer[int64_t], column.vector.data)[row] = values[
                    4 * row + place
                ]
            buffers[name] = column
        return count, buffers
