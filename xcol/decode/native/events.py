"""XEvent wire bytes to rows, each with the number of its kind."""

import cython
from cython.cimports.libc.stdint import INT64_MAX, INT64_MIN, int32_t, int64_t, uint64_t
from cython.cimports.libc.string import memset

from xcol import limits
from xcol.decode.native.finder import KindFinder, LineContext, setting_of
from xcol.decode.native.intern import Interner
from xcol.decode.native.kinds import KindTable
from xcol.decode.native.memory import Buffer, Vector, allocate, enlarge, point_at
from xcol.decode.native.patterns import Number, Pattern
from xcol.decode.native.rows import HAS_DEVICE_CLOCK, IS_AGGREGATE, IS_OP, Columns, Rows
from xcol.decode.native.window import Window
from xcol.decode.native.wire import (
    Cursor,
    MalformedError,
    cursor_over,
    read_delimited,
    read_varint,
    skip_field,
)
from xcol.decode.native.xevent import Head, pass_stats, read_head
from xcol.errors import TraceError
from xcol.generated.fields import XLINE_EVENTS

NumberColumns = cython.struct(
    event_id=cython.pointer[int32_t],
    kind=cython.pointer[int32_t],
    position=cython.pointer[int32_t],
    bits=cython.pointer[uint64_t],
)
NUMBER_COLUMNS = {"event_id": 4, "kind_id": 4, "position": 4, "bits": 8}
USUAL_NUMBERS = 4  # of an event, at most


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def sum_overflows(a: int64_t, b: int64_t) -> cython.bint:
    total: int64_t = cython.cast(uint64_t, a) + cython.cast(uint64_t, b)
    return (a ^ total) & (b ^ total) < 0


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def difference_overflows(a: int64_t, b: int64_t) -> cython.bint:
    return a < INT64_MIN + b if b >= 0 else a > INT64_MAX + b


@cython.final
@cython.cclass
class Batch(Rows):
    """Decodes runs of events. Batches are independent, so each can have a thread.

    Without stats, the columns of ops are left unset.
    """

    finder: KindFinder
    numbers: NumberColumns
    number_buffers: dict
    number_count: int64_t
    number_capacity: int64_t
    met_other_fields: cython.bint  # of a line, among its events

    def __init__(self, event_count: int32_t, finder: KindFinder):
        super().__init__(event_count)
        self.finder = finder
        self.number_capacity = finder.with_stats * USUAL_NUMBERS * event_count
        self.number_buffers = {
            name: allocate(width * self.number_capacity) for name, width in NUMBER_COLUMNS.items()
        }
        point_at(self.number_buffers, cython.address(self.numbers))

    def decode(self, window: Window, run: object, event_id: int32_t, line: LineContext) -> None:
        """Adds the events of a run."""
        at: int64_t = run.start
        end: int64_t = run.end
        is_usual: cython.bint = run.is_usual
        is_guess: cython.bint = run.is_guess
        first: int32_t = self.count
        wanted: int64_t = 1
        most: int64_t = limits.MESSAGE_BYTES
        piece: Cursor = cursor_over(cython.NULL, 0)
        with cython.nogil:
            while at < end:
                window.show(cython.address(piece), at, wanted, end)
                if is_guess and self.count == self.capacity:
                    with cython.gil:
                        self.grow()
                parsed: int64_t
                # Each call is compiled for its constant.
                if self.finder.with_stats:
                    parsed = self.read_events(piece, event_id - first, line, True, is_usual)
                else:
                    parsed = self.read_events(piece, event_id - first, line, False, is_usual)
                shown: int64_t = piece.end - piece.at
                if not parsed and shown >= min(end - at, most):
                    break
                # The field after those may be cut off by the window.
                wanted = min(2 * (shown - parsed) + 1, most)
                at += parsed
            self.fill_constants(first, event_id, line.timeline)
        if at < end:
            raise MalformedError(at)

    def is_as_guessed(self, earliest: int, latest: int) -> bool:
        """Whether the run held only events, which start within these times. It must be arranged."""
        order = cython.cast(cython.pointer[int32_t], self.order.vector.data)
        if self.met_other_fields or not self.order_count:
            return not self.met_other_fields
        first, last = self.columns.start[order[0]], self.columns.start[order[self.order_count - 1]]
        return earliest <= first and last <= latest

    def take_ids(self, table: KindTable, miscount: int32_t) -> Buffer:
        """Gives the rows the trace's ids, which frees the finder; returns the kinds that are new.

        `miscount` is how many more events precede the batch than its runs were told.
        """
        ids: cython.pointer[Vector] = cython.address(self.finder.trace_ids)
        new: Buffer = allocate(0)
        kinds: cython.pointer[int32_t] = self.numbers.kind
        index: int64_t
        with cython.nogil:
            found: cython.pointer[Interner] = cython.address(self.finder.kinds)
            table.adopt(found, ids, self.columns.kind, self.count, cython.address(new.vector))
            trace_ids = cython.cast(cython.pointer[int32_t], ids.data)
            for index in range(self.number_count):
                kinds[index] = trace_ids[kinds[index]]
            if miscount:
                shift(self.columns.event_id, self.count, miscount)
                shift(self.numbers.event_id, self.number_count, miscount)
        return new

    def number_columns(self) -> tuple:
        """The row count, and a buffer for each column of the `numbers` table."""
        return self.number_count, self.number_buffers

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(-1)
    def read_events(
        self,
        piece: Cursor,
        id_of_row_0: int32_t,
        line: LineContext,
        with_stats: cython.bint,
        is_usual: cython.bint,
    ) -> int64_t:
        """Gives the size of the fields that parse."""
        # Copies stay in registers, where the originals would be read again after every store.
        columns: Columns = self.columns
        base_ps: int64_t = line.base_ps
        kind_before: int32_t = 0
        begin: cython.p_const_uchar = piece.at
        field: cython.p_const_uchar = begin
        row: int64_t = self.count
        while piece.at < piece.end:
            field = piece.at
            tag: uint64_t = read_varint(cython.address(piece))
            if cython.unlikely(tag != XLINE_EVENTS):
                self.met_other_fields = True
                skip_field(cython.address(piece), tag)
                if piece.failed:
                    break
                continue
            stats: Cursor = read_delimited(cython.address(piece))
            head: Head = read_head(cython.address(stats))
            # Even in a usual run, a head comes back empty if the bytes after it look like more.
            if not with_stats and (not is_usual or head.data_tag == 0):
                pass_stats(cython.address(stats), cython.address(head))
            if cython.unlikely(piece.failed or stats.failed or row == self.capacity):
                piece.failed = True
                break
            pattern: cython.pointer[Pattern] = self.finder.guess(
                head.metadata_id, setting_of(head, line), stats, kind_before, with_stats
            )
            if cython.unlikely(pattern == cython.NULL):
                whole: Head = head
                at: cython.p_const_uchar = stats.at if with_stats else stats.end
                offset: int64_t = self.finder.parse(
                    cython.address(whole), at, stats.end, kind_before, line
                )
                if not offset:
                    piece.failed = True
                    break
                head, pattern = whole, self.finder.pattern_at(offset)
            kind_before = pattern.kind

            start: int64_t = cython.cast(uint64_t, base_ps) + cython.cast(uint64_t, head.data)
            if cython.unlikely(pattern.flags & IS_AGGREGATE):
                start = 0
            elif cython.unlikely(
                sum_overflows(base_ps, head.data) | sum_overflows(start, head.duration)
            ):
                refuse_time(id_of_row_0 + row)
            if with_stats:
                first: int64_t = self.add_numbers(pattern, id_of_row_0 + row)
                op_duration: int64_t = head.duration
                if pattern.flags & HAS_DEVICE_CLOCK:
                    columns.device_start[row] = self.numbers.bits[first + pattern.device_start]
                    op_duration = self.numbers.bits[first + pattern.device_duration]
                    if sum_overflows(
                        columns.device_start[row], op_duration
                    ) or difference_overflows(op_duration, head.duration):
                        refuse_time(id_of_row_0 + row)
                columns.op_self[row] = op_duration if pattern.flags & IS_OP else 0
                columns.device_skew[row] = op_duration - head.duration
            columns.kind[row] = pattern.kind
            columns.start[row] = start
            columns.duration[row] = head.duration
            columns.flags[row] = pattern.flags
            row += 1
        self.count = row
        return (field if piece.failed else piece.end) - begin

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(-1)
    def add_numbers(self, pattern: cython.pointer[Pattern], event_id: int32_t) -> int64_t:
        """Gives the row of the first."""
        first: int64_t = self.number_count
        if cython.unlikely(first + pattern.blank_count > self.number_capacity):
            with cython.gil:
                self.grow_numbers(pattern.blank_count)
        found = cython.cast(cython.pointer[Number], self.finder.numbers.data)
        index: int64_t
        for index in range(pattern.blank_count):
            self.numbers.event_id[first + index] = event_id
            self.numbers.kind[first + index] = pattern.kind
            self.numbers.position[first + index] = found[index].position
            self.numbers.bits[first + index] = found[index].bits
        self.number_count = first + pattern.blank_count
        return first

    @cython.cfunc
    def grow_numbers(self, more: int64_t) -> cython.int:
        self.number_capacity = 2 * self.number_capacity + more
        pointers: cython.p_void = cython.address(self.numbers)
        return enlarge(self.number_buffers, NUMBER_COLUMNS, self.number_capacity, pointers)

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def fill_constants(self, first: int32_t, event_id: int32_t, timeline: int32_t) -> cython.void:
        """In bulk: the fewer columns the loop writes at once, the faster it runs."""
        count: int32_t = self.count - first
        event_ids: cython.pointer[int32_t] = self.columns.event_id + first
        timelines: cython.pointer[int32_t] = self.columns.timeline + first
        memset(self.columns.child_time + first, 0, 8 * count)
        memset(self.columns.depth + first, 0, 4 * count)
        memset(self.columns.parent_distance + first, 0, 4 * count)
        index: int32_t
        for index in range(count):
            event_ids[index] = event_id + index
            timelines[index] = timeline


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def shift(values: cython.pointer[int32_t], count: int64_t, by: int32_t) -> cython.void:
    index: int64_t
    for index in range(count):
        values[index] += by


@cython.cfunc
@cython.nogil
def refuse_time(event_id: int64_t) -> cython.int:
    with cython.gil:
        raise TraceError(
            f"has a time, in event {event_id}, that int64 picoseconds (106 days) cannot hold. "
            "Check the clock of the program that wrote it."
        )
