"""XEvent wire bytes to rows.

Most events differ from many others only in their times and a few numbers. All the rest is written
as a Kind message, and equal messages share one id: first within a batch, then within the trace.
"""

from typing import Final

import cython
from cython.cimports.libc.stdint import INT32_MAX, INT64_MAX, INT64_MIN, int32_t, int64_t, uint64_t
from cython.cimports.libc.string import memcpy, memset

from xcol.decode.native.intern import IdFlags, Interner, Key, clear_interner, hash_vector, intern, key_at
from xcol.decode.native.memory import Buffer, Vector, allocate, extend, release, reserve
from xcol.decode.native.rows import (
    HAS_DEVICE_CLOCK,
    IS_AGGREGATE,
    IS_OP,
    Row,
    RowPointer,
    Rows,
    int32_column,
    int64_column,
)
from xcol.decode.native.wire import (
    LENGTH_DELIMITED,
    Cursor,
    MalformedError,
    cursor_over,
    fail,
    put_field,
    put_varint,
    read_delimited,
    read_fixed64,
    read_varint,
    skip_field,
    varint_size,
)
from xcol.errors import TraceError
from xcol.generated.fields import (
    KIND_HAS_OFFSET,
    KIND_IS_OP,
    KIND_KIND_ID,
    KIND_LINE_INDEX,
    KIND_METADATA_ID,
    KIND_NUM_OCCURRENCES,
    KIND_PLANE_INDEX,
    KIND_STATS,
    KINDS_KINDS,
    STAT_VARIES,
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

# More than the tags and varints of one stat, or of a kind's own fields, can take.
FIELD_ROOM: Final = 64
# Past this the trace's table of kinds starts afresh, so a stat that never repeats costs no memory.
KIND_TABLE_BYTES: Final = 16 << 20

# Doubles are kept as their bits, and text as a cursor over it. `tag` says which; 0 is no value.
StatValue = cython.struct(id=uint64_t, tag=uint64_t, bits=uint64_t, text=Cursor)
VaryingNumber = cython.struct(bits=uint64_t, row=int32_t, position=int32_t)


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
    stat: StatValue = StatValue(0, 0, 0, span)
    while span.at < span.end:
        tag: uint64_t = read_varint(cursor)
        if tag == XSTAT_METADATA_ID:
            stat.id = read_varint(cursor)
        elif tag in (XSTAT_INT64_VALUE, XSTAT_UINT64_VALUE, XSTAT_REF_VALUE):
            stat.tag = tag
            stat.bits = read_varint(cursor)
        elif tag in (XSTAT_STR_VALUE, XSTAT_BYTES_VALUE, XSTAT_COMPRESSED_STR_VALUE):
            stat.tag = tag
            stat.text = read_delimited(cursor)
            stat.bits = stat.text.end - stat.text.at
        elif tag == XSTAT_DOUBLE_VALUE:
            stat.tag = tag
            stat.bits = read_fixed64(cursor)
        else:
            skip_field(cursor, tag)
    if span.failed:
        fail(event)
    return stat


@cython.cfunc
@cython.inline
@cython.nogil
def write_stat(kind: cython.pointer[Vector], stat: StatValue, varies: cython.bint) -> cython.int:
    bits: uint64_t = 0 if varies else stat.bits
    is_text: cython.bint = stat.tag & 7 == LENGTH_DELIMITED
    size: int64_t = 1 + varint_size(stat.id) + 2 * varies + (bits if is_text else 0)
    if stat.tag:
        size += 9 if stat.tag == XSTAT_DOUBLE_VALUE else 1 + varint_size(bits)
    reserve(kind, size + FIELD_ROOM)
    out: cython.p_uchar = put_field(kind.data + kind.size, KIND_STATS, size)
    out = put_field(out, XSTAT_METADATA_ID, stat.id)
    if stat.tag == XSTAT_DOUBLE_VALUE:
        memcpy(put_varint(out, stat.tag), cython.address(bits), 8)
        out += 9
    elif stat.tag:
        out = put_field(out, stat.tag, bits)
    if is_text:
        memcpy(out, stat.text.at, bits)
        out += bits
    if varies:
        out = put_field(out, STAT_VARIES, True)
    kind.size = out - kind.data
    return 0


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def sum_overflows(a: int64_t, b: int64_t) -> cython.bint:
    return a > INT64_MAX - b if b >= 0 else a < INT64_MIN - b


@cython.final
@cython.cclass
class Batch(Rows):
    """Decodes runs of events. Batches are independent, so each can have a thread."""

    with_stats: cython.bint
    kind: Vector
    kinds: Interner
    numbers: Vector

    def __init__(self, event_count: int64_t, with_stats: cython.bint):
        self.with_stats = with_stats
        reserve(cython.address(self.rows), event_count * cython.sizeof(Row))

    def __dealloc__(self):
        release(cython.address(self.kind))
        release(cython.address(self.numbers))
        clear_interner(cython.address(self.kinds))

    def decode(
        self,
        data: cython.const[cython.uchar][::1],
        offset: int64_t,
        event_id: int64_t,
        line: LineContext,
    ) -> None:
        """Adds the events in `data`, a piece of an XLine that lies at `offset` in the file."""
        cursor: Cursor = cursor_over(cython.address(data[0]), len(data))
        begin: cython.p_const_uchar = cursor.at
        field: cython.p_const_uchar = begin
        with cython.nogil:
            while cursor.at < cursor.end:
                field = cursor.at
                tag: uint64_t = read_varint(cython.address(cursor))
                if tag != XLINE_EVENTS:
                    skip_field(cython.address(cursor), tag)
                elif self.read_event(read_delimited(cython.address(cursor)), event_id, line):
                    event_id += 1
                else:
                    fail(cython.address(cursor))
        if cursor.failed:
            raise MalformedError(offset + (field - begin))

    def finish(self) -> None:
        with cython.nogil:
            self.arrange()

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(-1)
    def read_event(self, event: Cursor, event_id: int64_t, line: LineContext) -> cython.int:
        """Adds one row; False if the bytes are no event."""
        cursor: cython.pointer[Cursor] = cython.address(event)
        kind: cython.pointer[Vector] = cython.address(self.kind)
        row_index: int32_t = self.rows.size // cython.sizeof(Row)
        row = cython.cast(RowPointer, extend(cython.address(self.rows), cython.sizeof(Row)))
        memset(row, 0, cython.sizeof(Row))
        metadata_id: uint64_t = 0
        data_tag: uint64_t = 0  # which member of the oneof `data` is set
        data: int64_t = 0
        roles: cython.int = 0
        position: int32_t = 0
        kind.size = 0
        while event.at < event.end:
            tag: uint64_t = read_varint(cursor)
            if tag == XEVENT_METADATA_ID:
                metadata_id = read_varint(cursor)
            elif tag in (XEVENT_OFFSET_PS, XEVENT_NUM_OCCURRENCES):
                data_tag = tag
                data = read_varint(cursor)
            elif tag == XEVENT_DURATION_PS:
                row.duration = read_varint(cursor)
            elif tag != XEVENT_STATS:
                skip_field(cursor, tag)
            elif self.with_stats:
                roles |= self.add_stat(read_stat(cursor), row, row_index, position, line)
                position += 1
            else:
                read_delimited(cursor)
        if event.failed:
            return False

        row.event_id = event_id
        row.timeline = line.timeline
        if data_tag == XEVENT_NUM_OCCURRENCES:
            row.flags = IS_AGGREGATE
        elif sum_overflows(line.base_ps, data) or sum_overflows(line.base_ps + data, row.duration):
            refuse_time(event_id)
        else:
            row.start = line.base_ps + data
        if line.ops == MARKED_OPS:
            roles |= line.event_roles.find(metadata_id).flags
        if line.ops == ALL_OPS or (line.ops and roles & (MARKS_OP | VETOES_OP) == MARKS_OP):
            row.flags |= IS_OP
        if row.flags & IS_OP and roles & DEVICE_OFFSET and roles & DEVICE_DURATION:
            row.flags |= HAS_DEVICE_CLOCK
            if sum_overflows(row.op_start, row.op_duration) or sum_overflows(row.op_duration, ~row.duration):
                refuse_time(event_id)
        else:
            row.op_start = row.start
            row.op_duration = row.duration

        reserve(kind, FIELD_ROOM)
        out: cython.p_uchar = put_field(kind.data + kind.size, KIND_METADATA_ID, metadata_id)
        out = put_field(out, KIND_PLANE_INDEX, line.plane_index)
        out = put_field(out, KIND_LINE_INDEX, line.line_index)
        out = put_field(out, KIND_IS_OP, row.flags & IS_OP)
        if data_tag == XEVENT_NUM_OCCURRENCES:
            out = put_field(out, KIND_NUM_OCCURRENCES, data)
        else:
            out = put_field(out, KIND_HAS_OFFSET, data_tag)
        kind.size = out - kind.data
        row.kind = intern(cython.address(self.kinds), kind.data, kind.size, hash_vector(kind))
        return True

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(-1)
    def add_stat(
        self, stat: StatValue, row: RowPointer, row_index: int32_t, position: int32_t, line: LineContext
    ) -> cython.int:
        """Files a stat under the event's kind or its numbers, and gives its roles."""
        roles: cython.int = line.stat_roles.find(stat.id).flags
        is_integer: cython.bint = stat.tag in (XSTAT_INT64_VALUE, XSTAT_UINT64_VALUE)
        varies: cython.bint = (is_integer or stat.tag == XSTAT_DOUBLE_VALUE) and not roles & STAYS_IN_KIND
        write_stat(cython.address(self.kind), stat, varies)
        if varies:
            number = cython.cast(
                cython.pointer[VaryingNumber],
                extend(cython.address(self.numbers), cython.sizeof(VaryingNumber)),
            )
            number[0] = VaryingNumber(stat.bits, row_index, position)
        if not is_integer:
            return roles & ~(DEVICE_OFFSET | DEVICE_DURATION)
        if roles & DEVICE_OFFSET:
            row.op_start = stat.bits
        elif roles & DEVICE_DURATION:
            row.op_duration = stat.bits
        return roles

    def number_columns(self) -> tuple:
        """The row count, and a buffer for each column of the `numbers` table."""
        count: int64_t = self.numbers.size // cython.sizeof(VaryingNumber)
        columns: dict = {}
        event_id = int64_column(columns, "event_id", count)
        kind_id = int32_column(columns, "kind_id", count)
        position = int32_column(columns, "position", count)
        bits = int64_column(columns, "bits", count)
        numbers = cython.cast(cython.pointer[VaryingNumber], self.numbers.data)
        rows = cython.cast(RowPointer, self.rows.data)
        index: int64_t
        with cython.nogil:
            for index in range(count):
                event_id[index] = rows[numbers[index].row].event_id
                kind_id[index] = rows[numbers[index].row].kind
                position[index] = numbers[index].position
                bits[index] = numbers[index].bits
        return count, columns


@cython.cfunc
@cython.nogil
def refuse_time(event_id: int64_t) -> cython.int:
    with cython.gil:
        raise TraceError(
            f"has a time, in event {event_id}, that int64 picoseconds (106 days) cannot hold. "
            "Check the clock of the program that wrote it."
        )


@cython.final
@cython.cclass
class KindTable:
    """The kinds of one trace. Batches pass through it in order, so ids do not depend on threads."""

    kinds: Interner
    first_id: int64_t

    def __dealloc__(self):
        clear_interner(cython.address(self.kinds))

    def adopt(self, batch: Batch) -> Buffer:
        """Gives a batch's rows the trace's kind ids; returns the new kinds, as a Kinds message."""
        table: cython.pointer[Interner] = cython.address(self.kinds)
        if table.text.size + table.keys.size > KIND_TABLE_BYTES:
            self.first_id += table.count
            clear_interner(table)
        if self.first_id + table.count + batch.kinds.count > INT32_MAX:
            raise TraceError("has over 2 billion distinct events, xcol's limit. Capture less.")
        new: Buffer = allocate(0)
        id_storage: Buffer = allocate(4 * batch.kinds.count)
        ids = cython.cast(cython.pointer[int32_t], id_storage.vector.data)
        rows = cython.cast(RowPointer, batch.rows.data)
        index: int64_t
        with cython.nogil:
            for index in range(batch.kinds.count):
                key: cython.pointer[Key] = key_at(cython.address(batch.kinds), index)
                text: cython.p_uchar = batch.kinds.text.data + key.start
                known: int32_t = table.count
                ids[index] = self.first_id + intern(table, text, key.size, key.hash)
                if table.count > known:
                    write_kind(cython.address(new.vector), ids[index], text, key.size)
            for index in range(batch.rows.size // cython.sizeof(Row)):
                rows[index].kind = ids[rows[index].kind]
        clear_interner(cython.address(batch.kinds))
        return new


@cython.cfunc
@cython.nogil
def write_kind(
    kinds: cython.pointer[Vector], kind_id: int32_t, fields: cython.p_uchar, size: int64_t
) -> cython.int:
    reserve(kinds, size + FIELD_ROOM)
    out: cython.p_uchar = put_field(kinds.data + kinds.size, KINDS_KINDS, 1 + varint_size(kind_id) + size)
    out = put_field(out, KIND_KIND_ID, kind_id)
    memcpy(out, fields, size)
    kinds.size = out + size - kinds.data
    return 0
