"""The first pass over a trace: where its planes, lines, events and dictionaries lie.

It reads through a small window and hops from field to field, so a message may be of any size.
It may skim a long line: after one run, it then guesses where the others end and what they hold.
"""

from typing import Final

import cython
from cython.cimports.libc.stdint import INT64_MAX, INT64_MIN, int64_t, uint64_t

from xcol import limits
from xcol.decode.native.memory import Buffer, Vector, allocate, append
from xcol.decode.native.skim import Cut, find_cut
from xcol.decode.native.window import Window
from xcol.decode.native.wire import (
    GROUP_START,
    LENGTH_DELIMITED,
    MAX_VARINT_BYTES,
    Cursor,
    MalformedError,
    cursor_over,
    read_delimited,
    read_varint,
    skip_field,
)
from xcol.decode.native.xevent import Head, pass_stats, read_head
from xcol.errors import TraceError
from xcol.generated.fields import (
    XEVENT_NUM_OCCURRENCES,
    XLINE_EVENTS,
    XPLANE_EVENT_METADATA,
    XPLANE_LINES,
    XPLANE_STAT_METADATA,
    XSPACE_PLANES,
)

NO_TAG: Final = -1
CHECK_EVERY: Final = 1 << 16
RUNS_WORTH_SKIMMING: Final = 3

# Neighbouring events or dictionary entries, to be decoded together. Events have offsets from
# `first_offset` to `last_offset`, in any order. In a usual run, only stats follow a head.
Run = cython.struct(
    start=int64_t,
    end=int64_t,
    count=int64_t,
    first_offset=int64_t,
    last_offset=int64_t,
    is_usual=cython.bint,
    is_guess=cython.bint,
)
Span = cython.struct(start=int64_t, end=int64_t)
# The sizes of an Outliner's three vectors after a message.
Mark = cython.struct(children=int64_t, runs=int64_t, rest=int64_t)


class TruncatedError(MalformedError):
    """The field at the offset in `args[0]` runs past the end of its message."""


class EndlessGroupError(MalformedError):
    """The group at the offset in `args[0]` does not end within the limit."""


@cython.final
@cython.cclass
class Outliner:
    """Splits messages into their children, runs of their bulk, and the rest of their fields."""

    window: Window
    run_events: int64_t
    run_bytes: int64_t
    skims: cython.bint
    group_bytes: int64_t
    rest_bytes: int64_t
    run: Run
    children: Buffer
    runs: Buffer
    rest: Buffer

    def __init__(self, window: Window, run_events: int, run_bytes: int, skims: bool):
        self.window = window
        self.run_events = run_events
        self.run_bytes = run_bytes
        self.skims = skims
        self.group_bytes = limits.GROUP_BYTES
        self.rest_bytes = limits.MESSAGE_BYTES

    def spaces(self, spans: list) -> list:
        return self.split_each(spans, XSPACE_PLANES, NO_TAG, NO_TAG)

    def planes(self, spans: list) -> list:
        return self.split_each(spans, XPLANE_LINES, XPLANE_EVENT_METADATA, XPLANE_STAT_METADATA)

    def lines(self, spans: list) -> list:
        return self.split_each(spans, NO_TAG, XLINE_EVENTS, NO_TAG)

    @cython.cfunc
    def split_each(
        self, spans: list, child_tag: int64_t, bulk_tag: int64_t, other_bulk_tag: int64_t
    ) -> list:
        """For each (start, end): its children, its runs and its rest. It gives up the GIL once."""
        count: int64_t = len(spans)
        storage: Buffer = allocate(count * (cython.sizeof(Span) + cython.sizeof(Mark)))
        messages = cython.cast(cython.pointer[Span], storage.vector.data)
        marks = cython.cast(cython.pointer[Mark], messages + count)
        index: int64_t
        for index in range(count):
            messages[index] = Span(spans[index][0], spans[index][1])
        self.children, self.runs, self.rest = allocate(0), allocate(0), allocate(0)
        with cython.nogil:
            for index in range(count):
                self.split(messages[index], child_tag, bulk_tag, other_bulk_tag)
                marks[index] = Mark(
                    self.children.vector.size // cython.sizeof(Span),
                    self.runs.vector.size // cython.sizeof(Run),
                    self.rest.vector.size,
                )
        return [
            self.between(marks[index - 1] if index else Mark(0, 0, 0), marks[index])
            for index in range(count)
        ]

    @cython.cfunc
    def between(self, first: Mark, last: Mark) -> tuple:
        children = cython.cast(cython.pointer[Span], self.children.vector.data)
        runs = cython.cast(cython.pointer[Run], self.runs.vector.data)
        return (
            [(child.start, child.end) for child in children[first.children : last.children]],
            [
                (
                    run.start,
                    run.end,
                    run.count,
                    run.first_offset,
                    run.last_offset,
                    run.is_usual,
                    run.is_guess,
                )
                for run in runs[first.runs : last.runs]
            ],
            self.rest.vector.data[first.rest : last.rest],
        )

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def close_run(self) -> cython.int:
        if self.run.count:
            append(cython.address(self.runs.vector), cython.address(self.run), cython.sizeof(Run))
        self.run = Run(0, 0, 0, INT64_MAX, INT64_MIN, True, False)
        return 0

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def extend_run(
        self, cursor: Cursor, at: int64_t, bulk_tag: uint64_t, timed: cython.bint
    ) -> int64_t:
        """Takes whole fields from the cursor until the run is full; gives their size."""
        run: Run = self.run
        if run.count == 0:
            run.start = at
        begin: cython.p_const_uchar = cursor.at
        taken: cython.p_const_uchar = begin
        most_events: int64_t = self.run_events
        most_bytes: int64_t = self.run_bytes
        before: int64_t = at - run.start
        while read_varint(cython.address(cursor)) == bulk_tag:
            field: Cursor = read_delimited(cython.address(cursor))
            if cython.unlikely(cursor.failed):
                break
            head: Head = Head(0, XEVENT_NUM_OCCURRENCES, 0, 0)
            if timed:
                head = read_head(cython.address(field))
                if not pass_stats(cython.address(field), cython.address(head)):
                    run.is_usual = False
            has_offset: cython.bint = head.data_tag != XEVENT_NUM_OCCURRENCES
            size: int64_t = before + (taken - begin)
            if cython.unlikely(run.count >= most_events or size >= most_bytes):
                # Events with one start are ordered among themselves, so a cut avoids parting them.
                is_tied: cython.bint = has_offset and head.data == run.last_offset
                if not is_tied or run.count >= 2 * most_events or size >= 2 * most_bytes:
                    break
            if cython.likely(has_offset):
                run.first_offset = min(run.first_offset, head.data)
                run.last_offset = max(run.last_offset, head.data)
            run.count += 1
            taken = cursor.at
        if taken > begin:
            run.end = at + (taken - begin)
        self.run = run
        return taken - begin

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def split(
        self, message: Span, child_tag: int64_t, bulk_tag: int64_t, other_bulk_tag: int64_t
    ) -> cython.int:
        children: cython.pointer[Vector] = cython.address(self.children.vector)
        cursor: Cursor = cursor_over(cython.NULL, 0)
        at: int64_t = message.start
        self.run.count = 0
        self.close_run()
        while at < message.end:
            tag: uint64_t = 0
            header: int64_t = 0
            size: int64_t = self.measure(
                at, message.end, cython.address(tag), cython.address(header)
            )
            if tag == child_tag:
                self.close_run()
                span: Span = Span(at + header, at + size)
                append(children, cython.address(span), cython.sizeof(Span))
                if children.size % CHECK_EVERY == 0:
                    with cython.gil:
                        check_part_count(children.size // cython.sizeof(Span))
            elif tag in (bulk_tag, other_bulk_tag):
                self.window.show(cython.address(cursor), at, size, message.end)
                size = self.extend_run(cursor, at, tag, other_bulk_tag == NO_TAG)
                if size == 0:
                    full: Run = self.run
                    self.close_run()
                    is_long: cython.bint = (
                        message.end - message.start > RUNS_WORTH_SKIMMING * self.run_bytes
                    )
                    if self.skims and is_long and other_bulk_tag == NO_TAG:
                        size = self.guess_runs(full, at, message.end) - at
            else:
                if self.rest.vector.size + size > self.rest_bytes:
                    with cython.gil:
                        check_header_bytes(self.rest.vector.size + size)
                self.window.show(cython.address(cursor), at, size, message.end)
                append(cython.address(self.rest.vector), cursor.at, size)
            at += size
        return self.close_run()

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def guess_runs(self, full: Run, at: int64_t, end: int64_t) -> int64_t:
        """Adds runs a little shorter than the `full` one before `at`; gives where they end."""
        stride: int64_t = min(full.end - full.start, self.run_bytes) * 7 // 8
        latest: int64_t = full.last_offset
        cursor: Cursor = cursor_over(cython.NULL, 0)
        while at + stride < end:
            self.window.show(cython.address(cursor), at + stride, self.window.usual_size, end)
            cut: Cut = find_cut(cursor)
            if not cut.distance or cut.offset <= latest or cut.offset - 1 == latest:
                break
            stop: int64_t = at + stride + cut.distance
            self.run = Run(at, stop, self.run_events, latest + 1, cut.offset - 1, False, True)
            self.close_run()
            at, latest = stop, cut.offset - 1
        return at

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def measure(
        self,
        at: int64_t,
        end: int64_t,
        tag: cython.pointer[uint64_t],
        header: cython.pointer[int64_t],
    ) -> int64_t:
        """The size of the field at `at`; also its tag, and the size of all but its payload."""
        cursor: Cursor = cursor_over(cython.NULL, 0)
        self.window.show(cython.address(cursor), at, 2 * MAX_VARINT_BYTES, end)
        begin: cython.p_const_uchar = cursor.at
        tag[0] = read_varint(cython.address(cursor))
        length: uint64_t = 0
        if tag[0] & 7 == LENGTH_DELIMITED and tag[0] >= 8 and not tag[0] >> 32:
            length = read_varint(cython.address(cursor))
        else:
            skip_field(cython.address(cursor), tag[0])
        # Only reading a group to its end tells its size.
        while cursor.failed and tag[0] & 7 == GROUP_START and cursor.end - begin < end - at:
            if cursor.end - begin >= self.group_bytes:
                with cython.gil:
                    raise EndlessGroupError(at)
            more: int64_t = min(2 * (cursor.end - begin), self.group_bytes)
            self.window.show(cython.address(cursor), at, more, end)
            begin = cursor.at
            skip_field(cython.address(cursor), read_varint(cython.address(cursor)))
        header[0] = cursor.at - begin
        if cursor.failed and end - at >= MAX_VARINT_BYTES:
            with cython.gil:
                raise MalformedError(at)
        if cursor.failed or length > cython.cast(uint64_t, end - at - header[0]):
            with cython.gil:
                raise TruncatedError(at)
        return header[0] + length


def check_header_bytes(size: int) -> None:
    if size > limits.MESSAGE_BYTES:
        raise TraceError(
            f"has over {limits.MESSAGE_BYTES // limits.GIB} GiB in the names, stats and notes of "
            "its planes and lines, which is xcol's limit. Capture again without them."
        )


def check_part_count(count: int) -> None:
    if count > limits.PLANES_AND_LINES:
        raise TraceError(
            f"has more than {limits.PLANES_AND_LINES:,} planes and lines, which is xcol's limit. "
            "Capture fewer threads."
        )
