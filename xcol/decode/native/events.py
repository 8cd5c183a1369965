"""XEvent wire bytes to rows, each with the number of its kind."""

from typing import Final

import cython
from cython.cimports.libc.stdint import INT64_MAX, INT64_MIN, int32_t, int64_t, uint64_t
from cython.cimports.libc.string import memset

from xcol.decode.native.intern import IdFlags, Interner, clear_interner, intern, mix
from xcol.decode.native.kinds import (
    VARIES,
    KindHead,
    KindStat,
    KindTable,
    add_text,
)
from xcol.decode.native.memory import Buffer, Vector, allocate, extend, point_at, release, reserve
from xcol.decode.native.rows import HAS_DEVICE_CLOCK, IS_AGGREGATE, IS_OP, Rows
from xcol.decode.native.wire import (
    LENGTH_DELIMITED,
    Cursor,
    MalformedError,
    cursor_over,
    fail,
    next_is,
    read_delimited,
    read_fixed64,
    read_varint,
    skip_field,
)
from xcol.errors import TraceError
from xcol.generated.fields import (
    XEVENT_DURATION_PS,
    XEVENT_METADATA_ID,
    XEVENT_NUM_OCCURRENCES,
    XEVENT_OFFSET_PS,
    XEVENT_STATS,
    XLINE_EVENTS,
    XSTAT_BYTES_VALUE,
    XSTAT_COMPRESSED_STR_VALUE,
    XSTAT_DOUBLE_VALUE,
    XSTAT_INT64_VALUE,
    XSTAT_METADATA_ID,
    XSTAT_REF_VALUE,
    XSTAT_STR_VALUE,
    XSTAT_UINT64_VALUE,
)

# What a stat, or an event's metadata, means to the decoder. decode/roles.py assigns these.
STAYS_IN_KIND: Final = 1
MARKS_OP: Final = 2
VETOES_OP: Final = 4
DEVICE_OFFSET: Final = 8
DEVICE_DURATION: Final = 16

# Which events of a line are ops.
NO_OPS: Final = 0
ALL_OPS: Final = 1
MARKED_OPS: Final = 2

# `tag` says which value it is; 0 is none. `bits` holds a number, or the size of `text`.
StatValue = cython.struct(id=uint64_t, tag=uint64_t, bits=uint64_t, text=cython.p_const_uchar)
NumberColumns = cython.struct(
    event_id=cython.pointer[int32_t],
    kind=cython.pointer[int32_t],
    position=cython.pointer[int32_t],
    bits=cython.pointer[uint64_t],
)
NUMBER_COLUMNS = {"event_id": 4, "kind_id": 4, "position": 4, "bits": 8}


@cython.final
@cython.cclass
class LineContext:
    """What decoding needs to know of a line."""

    plane_index: int32_t
    line_index: int32_t
    timeline: int32_t
    base_ps: int64_t
    ops: cython.int
    stat_roles: IdFlags
    event_roles: IdFlags

    def __init__(
        self,
        plane_index: int,
        line_index: int,
        timeline: int,
        base_ps: int,
        ops: int,
        stat_roles: IdFlags,
        event_roles: IdFlags,
    ):
        self.plane_index = plane_index
        self.line_index = line_index
        self.timeline = timeline
        self.base_ps = base_ps
        self.ops = ops
        self.stat_roles = stat_roles
        self.event_roles = event_roles


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def read_stat(event: cython.pointer[Cursor]) -> StatValue:
    span: Cursor = read_delimited(event)
    cursor: cython.pointer[Cursor] = cython.address(span)
    stat: StatValue = StatValue(0, 0, 0, cython.NULL)
    # Writers put the id first. Expecting it spares the loop a round.
    if next_is(cursor, XSTAT_METADATA_ID):
        stat.id = read_varint(cursor)
    while span.at < span.end:
        tag: uint64_t = read_varint(cursor)
        if tag in (XSTAT_INT64_VALUE, XSTAT_UINT64_VALUE, XSTAT_REF_VALUE):
            stat.tag = tag
            stat.bits = read_varint(cursor)
        elif tag in (XSTAT_STR_VALUE, XSTAT_BYTES_VALUE, XSTAT_COMPRESSED_STR_VALUE):
            text: Cursor = read_delimited(cursor)
            stat = StatValue(stat.id, tag, text.end - text.at, text.at)
        elif tag == XSTAT_DOUBLE_VALUE:
            stat.tag = tag
            stat.bits = read_fixed64(cursor)
        elif tag == XSTAT_METADATA_ID:
            stat.id = read_varint(cursor)
        else:
            skip_field(cursor, tag)
    if span.failed:
        fail(event)
    return stat


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def sum_overflows(a: int64_t, b: int64_t) -> cython.bint:
    return a > INT64_MAX - b if b >= 0 else a < INT64_MIN - b


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def difference_overflows(a: int64_t, b: int64_t) -> cython.bint:
    return a < INT64_MIN + b if b >= 0 else a > INT64_MAX + b


@cython.final
@cython.cclass
class Batch(Rows):
    """Decodes runs of events. Batches are independent, so each can have a thread."""

    with_stats: cython.bint
    kind: Vector  # the key of the event in hand
    kinds: Interner
    numbers: NumberColumns
    number_buffers: dict
    number_count: int64_t
    number_capacity: int64_t

    def __init__(self, event_count: int32_t, stat_count: int64_t, with_stats: cython.bint):
        super().__init__(event_count)
        self.with_stats = with_stats
        self.number_capacity = with_stats * stat_count
        reserve(cython.address(self.kind), cython.sizeof(KindHead))
        self.number_buffers = {
            name: allocate(width * self.number_capacity) for name, width in NUMBER_COLUMNS.items()
        }
        point_at(self.number_buffers, cython.address(self.numbers))

    def __dealloc__(self):
        release(cython.address(self.kind))
        clear_interner(cython.address(self.kinds))

    def decode(self, data: Buffer, offset: int64_t, event_id: int32_t, line: LineContext) -> None:
        """Adds the events in `data`, a piece of an XLine that lies at `offset` in the file."""
        cursor: Cursor = cursor_over(data.vector.data, data.vector.size)
        field: cython.p_const_uchar = cursor.at
        first: int32_t = self.count
        with cython.nogil:
            while cursor.at < cursor.end:
                field = cursor.at
                tag: uint64_t = read_varint(cython.address(cursor))
                if tag != XLINE_EVENTS:
                    skip_field(cython.address(cursor), tag)
                    continue
                event: Cursor = read_delimited(cython.address(cursor))
                # Room runs out only if the file has changed since the first pass.
                if self.count == self.capacity or not self.read_event(
                    event.at, event.end, event_id, line
                ):
                    fail(cython.address(cursor))
                event_id += 1
            self.fill_constants(first, line.timeline)
        if cursor.failed:
            raise MalformedError(offset + (field - data.vector.data))

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def fill_constants(self, first: int32_t, timeline: int32_t) -> cython.void:
        """In bulk: the fewer columns the loop writes at once, the faster it runs."""
        count: int64_t = self.count - first
        timelines: cython.pointer[int32_t] = self.columns.timeline + first
        memset(self.columns.child_time + first, 0, 8 * count)
        memset(self.columns.depth + first, 0, 4 * count)
        memset(self.columns.parent_distance + first, 0, 4 * count)
        index: int64_t
        for index in range(count):
            timelines[index] = timeline

    def share_kinds(self, table: KindTable) -> Buffer:
        """Gives the rows the trace's kind ids; returns the new kinds, as a Kinds message."""
        new: Buffer = table.adopt(cython.address(self.kinds))
        ids = cython.cast(cython.pointer[int32_t], table.ids.data)
        with cython.nogil:
            translate(self.columns.kind, self.count, ids)
            translate(self.numbers.kind, self.number_count, ids)
        clear_interner(cython.address(self.kinds))
        return new

    def number_columns(self) -> tuple:
        """The row count, and a buffer for each column of the `numbers` table."""
        return self.number_count, self.number_buffers

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(-1)
    def read_event(
        self,
        at: cython.p_const_uchar,
        end: cython.p_const_uchar,
        event_id: int32_t,
        line: LineContext,
    ) -> cython.int:
        """Adds one row; False if the bytes are no event."""
        event: Cursor = cursor_over(at, end - at)
        cursor: cython.pointer[Cursor] = cython.address(event)
        kind: cython.pointer[Vector] = cython.address(self.kind)
        metadata_id: uint64_t = 0
        data_tag: uint64_t = 0  # which member of the oneof `data` is set
        data: int64_t = 0
        duration: int64_t = 0
        device_start: int64_t = 0
        device_duration: int64_t = 0
        roles: cython.int = 0
        position: int32_t = 0
        number: int64_t = self.number_count
        hashed: uint64_t = line.line_index
        kind.size = cython.sizeof(KindHead)
        # The usual order first; the loop takes any.
        if next_is(cursor, XEVENT_METADATA_ID):
            metadata_id = read_varint(cursor)
        if next_is(cursor, XEVENT_OFFSET_PS):
            data_tag = XEVENT_OFFSET_PS
            data = read_varint(cursor)
        if next_is(cursor, XEVENT_DURATION_PS):
            duration = read_varint(cursor)
        while event.at < event.end:
            tag: uint64_t = read_varint(cursor)
            if tag == XEVENT_STATS and not self.with_stats:
                read_delimited(cursor)
            elif tag == XEVENT_STATS:
                stat: StatValue = read_stat(cursor)
                role: cython.int = line.stat_roles.find(stat.id).flags
                if stat.tag not in (XSTAT_INT64_VALUE, XSTAT_UINT64_VALUE):
                    role &= ~(DEVICE_OFFSET | DEVICE_DURATION)
                device_start = stat.bits if role & DEVICE_OFFSET else device_start
                device_duration = stat.bits if role & DEVICE_DURATION else device_duration
                roles |= role
                varies: cython.bint = not role & STAYS_IN_KIND and stat.tag in (
                    XSTAT_INT64_VALUE,
                    XSTAT_UINT64_VALUE,
                    XSTAT_DOUBLE_VALUE,
                )
                if varies:
                    if number == self.number_capacity:
                        return False
                    self.numbers.event_id[number] = event_id
                    self.numbers.position[number] = position
                    self.numbers.bits[number] = stat.bits
                    number += 1
                    stat.bits = 0
                cython.cast(cython.pointer[KindStat], extend(kind, cython.sizeof(KindStat)))[0] = (
                    KindStat(stat.id, stat.tag | varies * VARIES, stat.bits)
                )
                hashed = mix(hashed ^ mix(stat.id) ^ stat.bits) + stat.tag
                if stat.tag & 7 == LENGTH_DELIMITED:
                    hashed = add_text(kind, stat.text, stat.bits, hashed)
                position += 1
            elif tag == XEVENT_METADATA_ID:
                metadata_id = read_varint(cursor)
            elif tag in (XEVENT_OFFSET_PS, XEVENT_NUM_OCCURRENCES):
                data_tag = tag
                data = read_varint(cursor)
            elif tag == XEVENT_DURATION_PS:
                duration = read_varint(cursor)
            else:
                skip_field(cursor, tag)
        if event.failed:
            return False

        flags: cython.int = 0
        start: int64_t = 0
        if data_tag == XEVENT_NUM_OCCURRENCES:
            flags = IS_AGGREGATE
        elif sum_overflows(line.base_ps, data) or sum_overflows(line.base_ps + data, duration):
            refuse_time(event_id)
        else:
            start, data = line.base_ps + data, 0
        if line.ops == MARKED_OPS:
            roles |= line.event_roles.find(metadata_id).flags
        if line.ops == ALL_OPS or (line.ops and roles & (MARKS_OP | VETOES_OP) == MARKS_OP):
            flags |= IS_OP
        if not (flags & IS_OP and roles & DEVICE_OFFSET and roles & DEVICE_DURATION):
            device_start, device_duration = start, duration
        elif sum_overflows(device_start, device_duration) or difference_overflows(
            device_duration, duration
        ):
            refuse_time(event_id)
        else:
            flags |= HAS_DEVICE_CLOCK

        cython.cast(cython.pointer[KindHead], kind.data)[0] = KindHead(
            line.plane_index, line.line_index, metadata_id, data_tag, data, flags & IS_OP
        )
        hashed = mix(mix(hashed ^ mix(metadata_id)) ^ data)
        words = cython.cast(cython.pointer[uint64_t], kind.data)
        number_of_kind: int32_t = intern(cython.address(self.kinds), words, kind.size >> 3, hashed)
        index: int64_t
        for index in range(self.number_count, number):
            self.numbers.kind[index] = number_of_kind
        self.number_count = number

        row: int32_t = self.count
        self.count += 1
        self.columns.event_id[row] = event_id
        self.columns.kind[row] = number_of_kind
        self.columns.start[row] = start
        self.columns.duration[row] = duration
        self.columns.op_self[row] = device_duration if flags & IS_OP else 0
        self.columns.device_skew[row] = device_duration - duration
        self.columns.device_start[row] = device_start
        self.columns.flags[row] = flags
        return True


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def translate(
    values: cython.pointer[int32_t], count: int64_t, table: cython.pointer[int32_t]
) -> cython.void:
    index: int64_t
    for index in range(count):
        values[index] = table[values[index]]


@cython.cfunc
@cython.nogil
def refuse_time(event_id: int64_t) -> cython.int:
    with cython.gil:
        raise TraceError(
            f"has a time, in event {event_id}, that int64 picoseconds (106 days) cannot hold. "
            "Check the clock of the program that wrote it."
        )
