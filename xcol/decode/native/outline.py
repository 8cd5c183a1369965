"""The first pass over a trace: where its planes, lines, events and dictionaries lie.

It reads through a small window and hops from field to field, so a message may be of any size.
"""

from typing import Final

import cython
from cython.cimports.libc.stdint import INT64_MAX, INT64_MIN, int64_t, uint64_t

from xcol import limits
from xcol.decode.native.memory import Buffer, allocate, append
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
from xcol.decode.native.xevent import Head, holds_only_stats, next_stat, read_head
from xcol.errors import TraceError
from xcol.generated.fields import (
    XEVENT_NUM_OCCURRENCES,
    XLINE_EVENTS,
    XPLANE_EVENT_METADATA,
    XPLANE_LINES,
    XPLANE_STAT_METADATA,
    XSPACE_PLANES,
)

WINDOW_BYTES: Final = 1 << 20
NO_TAG: Final = -1

# Neighbouring events or dictionary entries, to be decoded together. Events have offsets from
# `first_offset` to `last_offset`, in any order. In a usual run, only stats follow a head.
Run = cython.struct(
    start=int64_t,
    end=int64_t,
    count=int64_t,
    first_offset=int64_t,
    last_offset=int64_t,
    is_usual=cython.bint,
)


class TruncatedError(MalformedError):
    """The field at the offset in `args[0]` runs past the end of its message."""


class EndlessGroupError(MalformedError):
    """The group at the offset in `args[0]` does not end within the limit."""


@cython.final
@cython.cclass
class Outliner:
    """Splits messages into their children, runs of their bulk, and the rest of their fields."""

    read_into: object
    file_size: int64_t
    run_events: int64_t
    run_bytes: int64_t
    window: Buffer
    window_start: int64_t
    window_end: int64_t
    run: Run
    runs: list

    def __init__(self, read_into: object, file_size: int, run_events: int, run_bytes: int):
        self.read_into = read_into
        self.file_size = file_size
        self.run_events = run_events
        self.run_bytes = run_bytes
        self.window = allocate(WINDOW_BYTES)

    def space(self, start: int, end: int) -> tuple:
        return self.split(start, end, XSPACE_PLANES, NO_TAG, NO_TAG)

    def plane(self, start: int, end: int) -> tuple:
        return self.split(start, end, XPLANE_LINES, XPLANE_EVENT_METADATA, XPLANE_STAT_METADATA)

    def line(self, start: int, end: int) -> tuple:
        return self.split(start, end, NO_TAG, XLINE_EVENTS, NO_TAG)

    @cython.cfunc
    def view(self, start: int64_t, size: int64_t, end: int64_t) -> Cursor:
        """A cursor from `start` over at least `size` bytes, but not past `end`."""
        size = min(size, end - start)
        if size > limits.MESSAGE_BYTES:
            raise TraceError(
                f"has an event or a dictionary entry at byte {start:,} that is over xcol's limit "
                f"of {limits.MESSAGE_BYTES // limits.GIB} GiB. Capture again without it."
            )
        if start < self.window_start or start + size > self.window_end:
            if size > self.window.vector.size:
                self.window = allocate(size)
            self.window_start = start
            self.window_end = min(start + max(size, WINDOW_BYTES), self.file_size)
            self.read_into(start, memoryview(self.window)[: self.window_end - start])
        data: cython.p_uchar = self.window.vector.data + (start - self.window_start)
        return cursor_over(data, min(end, self.window_end) - start)

    @cython.cfunc
    def close_run(self) -> cython.int:
        run: Run = self.run
        if run.count:
            self.runs.append(
                (run.start, run.end, run.count, run.first_offset, run.last_offset, run.is_usual)
            )
        self.run = Run(0, 0, 0, INT64_MAX, INT64_MIN, True)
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
                if cython.unlikely(not holds_only_stats(field)):
                    run.is_usual = False
                    while next_stat(cython.address(field), cython.address(head)):
                        read_delimited(cython.address(field))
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
    def split(
        self,
        at: int64_t,
        end: int64_t,
        child_tag: int64_t,
        bulk_tag: int64_t,
        other_bulk_tag: int64_t,
    ) -> tuple:
        rest: Buffer = allocate(0)
        children: list = []
        self.runs = []
        self.run.count = 0
        self.close_run()
        while at < end:
            tag: uint64_t = 0
            header: int64_t = 0
            size: int64_t = self.measure(at, end, cython.address(tag), cython.address(header))
            if tag == child_tag:
                self.close_run()
                children.append((at + header, at + size))
                check_part_count(len(children))
            elif tag in (bulk_tag, other_bulk_tag):
                cursor: Cursor = self.view(at, size, end)
                with cython.nogil:
                    size = self.extend_run(cursor, at, tag, other_bulk_tag == NO_TAG)
                if size == 0:
                    self.close_run()
            else:
                check_header_bytes(rest.vector.size + size)
                append(cython.address(rest.vector), self.view(at, size, end).at, size)
            at += size
        self.close_run()
        return children, self.runs, bytes(rest)

    @cython.cfunc
    def measure(
        self,
        at: int64_t,
        end: int64_t,
        tag: cython.pointer[uint64_t],
        header: cython.pointer[int64_t],
    ) -> int64_t:
        """The size of the field at `at`; also its tag, and the size of all but its payload."""
        cursor: Cursor = self.view(at, 2 * MAX_VARINT_BYTES, end)
        begin: cython.p_const_uchar = cursor.at
        tag[0] = read_varint(cython.address(cursor))
        length: uint64_t = 0
        if tag[0] & 7 == LENGTH_DELIMITED and 8 <= tag[0] < 1 << 32:
            length = read_varint(cython.address(cursor))
        else:
            skip_field(cython.address(cursor), tag[0])
        # Only reading a group to its end tells its size.
        while cursor.failed and tag[0] & 7 == GROUP_START and cursor.end - begin < end - at:
            if cursor.end - begin >= limits.GROUP_BYTES:
                raise EndlessGroupError(at)
            cursor = self.view(at, min(2 * (cursor.end - begin), limits.GROUP_BYTES), end)
            begin = cursor.at
            skip_field(cython.address(cursor), read_varint(cython.address(cursor)))
        header[0] = cursor.at - begin
        if cursor.failed and end - at >= MAX_VARINT_BYTES:
            raise MalformedError(at)
        if cursor.failed or length > cython.cast(uint64_t, end - at - header[0]):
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
