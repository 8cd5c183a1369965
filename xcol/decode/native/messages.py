"""Any protobuf message to Arrow buffers, driven by its schema.

This reads all but the events: dictionaries, line headers, kinds and HLO. A real dictionary holds
millions of values, too many to make Python objects of. Protobuf's rules hold: the last scalar
wins, messages merge, a oneof keeps one member, and a field of another wire type is unknown.
"""

from typing import Final

import cython
from cython.cimports.libc.stdint import int32_t, int64_t, uint64_t
from cython.cimports.libc.stdlib import calloc, free
from cython.cimports.libc.string import memset

from xcol import limits
from xcol.decode.native.memory import Buffer, Vector, append, append_zeros, copy_of, release, take
from xcol.decode.native.wire import (
    FIXED64,
    LENGTH_DELIMITED,
    VARINT,
    Cursor,
    MalformedError,
    cursor_over,
    fail,
    read_delimited,
    read_fixed64,
    read_varint,
    skip_field,
)
from xcol.errors import TraceError

AS_BOOL: Final = 0
AS_INT32: Final = 1
AS_INT64: Final = 2
AS_DOUBLE: Final = 3
AS_BYTES: Final = 4
AS_STRUCT: Final = 5
AS_LIST: Final = 6

# One node of an Arrow array. A struct's children are its fields; a list has one, its items.
Column = cython.struct(
    layout=cython.int,
    number=uint64_t,
    oneof=cython.int,
    length=int64_t,
    validity=Vector,
    offsets=Vector,
    values=Vector,
    child_count=cython.int,
    children=cython.p_void,
)


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def child(column: cython.pointer[Column], index: cython.int) -> cython.pointer[Column]:
    return cython.cast(cython.pointer[Column], column.children) + index


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def offsets(column: cython.pointer[Column]) -> cython.pointer[int32_t]:
    return cython.cast(cython.pointer[int32_t], column.offsets.data)


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def set_bit(bits: cython.p_uchar, index: int64_t, value: cython.bint) -> cython.void:
    bits[index >> 3] = bits[index >> 3] & ~(1 << (index & 7)) | value << (index & 7)


@cython.cfunc
@cython.nogil
def add_row(column: cython.pointer[Column]) -> cython.int:
    """Adds a row of defaults, which `read_value` then overwrites."""
    index: cython.int
    if column.oneof and column.length % 8 == 0:
        append_zeros(cython.address(column.validity), 1)
    if column.layout == AS_STRUCT:
        for index in range(column.child_count):
            add_row(child(column, index))
    elif column.layout in (AS_BYTES, AS_LIST):
        end: int32_t = offsets(column)[column.length]
        append(cython.address(column.offsets), cython.address(end), 4)
    elif column.layout == AS_INT32:
        append_zeros(cython.address(column.values), 4)
    elif column.layout != AS_BOOL:
        append_zeros(cython.address(column.values), 8)
    elif column.length % 8 == 0:
        append_zeros(cython.address(column.values), 1)
    column.length += 1
    return 0


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def wire_type_of(column: cython.pointer[Column]) -> uint64_t:
    if column.layout == AS_DOUBLE:
        return FIXED64
    return VARINT if column.layout < AS_DOUBLE else LENGTH_DELIMITED


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def clear_bytes(column: cython.pointer[Column]) -> cython.void:
    column.values.size = offsets(column)[column.length - 1]
    offsets(column)[column.length] = column.values.size


@cython.cfunc
@cython.nogil
def read_value(column: cython.pointer[Column], cursor: cython.pointer[Cursor]) -> cython.int:
    row: int64_t = column.length - 1
    span: Cursor
    if column.layout == AS_INT64:
        cython.cast(cython.pointer[uint64_t], column.values.data)[row] = read_varint(cursor)
    elif column.layout == AS_INT32:
        cython.cast(cython.pointer[int32_t], column.values.data)[row] = read_varint(cursor)
    elif column.layout == AS_BOOL:
        set_bit(column.values.data, row, read_varint(cursor) != 0)
    elif column.layout == AS_DOUBLE:
        cython.cast(cython.pointer[uint64_t], column.values.data)[row] = read_fixed64(cursor)
    elif column.layout == AS_BYTES:
        span = read_delimited(cursor)
        clear_bytes(column)
        append(cython.address(column.values), span.at, span.end - span.at)
        offsets(column)[row + 1] = column.values.size
    else:
        span = read_delimited(cursor)
        read_message(column, cython.address(span))
        if span.failed:
            fail(cursor)
    return 0


@cython.cfunc
@cython.nogil
def read_item(column: cython.pointer[Column], cursor: cython.pointer[Cursor]) -> cython.int:
    items: cython.pointer[Column] = child(column, 0)
    if cython.unlikely(items.length & 0xFFFF == 0xFFFF):
        with cython.gil:
            check_value_count(items.length)
    add_row(items)
    read_value(items, cursor)
    offsets(column)[column.length] = items.length
    return 0


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def choose(message: cython.pointer[Column], chosen: cython.pointer[Column]) -> cython.void:
    """Makes `chosen` the one member of its oneof that has a value."""
    index: cython.int
    for index in range(message.child_count):
        member: cython.pointer[Column] = child(message, index)
        if member.oneof == chosen.oneof:
            set_bit(member.validity.data, member.length - 1, member == chosen)
            if member.layout == AS_BYTES:
                clear_bytes(member)


@cython.cfunc
@cython.nogil
def read_message(message: cython.pointer[Column], cursor: cython.pointer[Cursor]) -> cython.int:
    index: cython.int
    while cursor.at < cursor.end:
        tag: uint64_t = read_varint(cursor)
        field: cython.pointer[Column] = cython.NULL
        for index in range(message.child_count):
            if child(message, index).number == tag >> 3:
                field = child(message, index)
                break
        if field == cython.NULL:
            skip_field(cursor, tag)
        elif field.layout != AS_LIST and tag & 7 == wire_type_of(field):
            if field.oneof:
                choose(message, field)
            read_value(field, cursor)
        elif field.layout == AS_LIST and tag & 7 == wire_type_of(child(field, 0)):
            read_item(field, cursor)
        elif field.layout == AS_LIST and tag & 7 == LENGTH_DELIMITED:
            packed: Cursor = read_delimited(cursor)
            while packed.at < packed.end:
                read_item(field, cython.address(packed))
            if packed.failed:
                fail(cursor)
        else:
            skip_field(cursor, tag)
    return 0


@cython.cfunc
def build_column(column: cython.pointer[Column], plan: tuple) -> cython.int:
    column.layout, column.number, column.oneof, children = plan
    if column.layout in (AS_BYTES, AS_LIST):
        append_zeros(cython.address(column.offsets), 4)
    column.children = calloc(len(children) + 1, cython.sizeof(Column))
    if column.children == cython.NULL:
        raise MemoryError
    column.child_count = len(children)
    for index in range(column.child_count):
        build_column(child(column, index), children[index])
    return 0


@cython.cfunc
def take_column(column: cython.pointer[Column]) -> tuple:
    buffers = [take(cython.address(column.validity)) if column.oneof else None]
    if column.layout in (AS_BYTES, AS_LIST):
        buffers.append(take(cython.address(column.offsets)))
    if column.layout < AS_STRUCT:
        buffers.append(take(cython.address(column.values)))
    children = [take_column(child(column, index)) for index in range(column.child_count)]
    return column.length, buffers, children


@cython.cfunc
@cython.exceptval(check=False)
def free_column(column: cython.pointer[Column]) -> cython.void:
    for index in range(column.child_count):
        free_column(child(column, index))
    free(column.children)
    release(cython.address(column.validity))
    release(cython.address(column.offsets))
    release(cython.address(column.values))


def check_value_count(count: int) -> None:
    if count > limits.REPEATED_VALUES:
        raise TraceError(
            f"has over {limits.REPEATED_VALUES:,} stats or other repeated values in one place, "
            "which is xcol's limit. Capture again without them."
        )


def decode_messages(plan: tuple, messages: list) -> tuple:
    """One row for each (offset, bytes) message, as nested (length, buffers, children)."""
    root = cython.declare(Column)
    memset(cython.address(root), 0, cython.sizeof(Column))
    try:
        build_column(cython.address(root), plan)
        for offset, data in messages:
            add_row(cython.address(root))
            buffer: Buffer = data if isinstance(data, Buffer) else copy_of(data)
            cursor: Cursor = cursor_over(buffer.vector.data, buffer.vector.size)
            with cython.nogil:
                read_message(cython.address(root), cython.address(cursor))
            if cursor.failed:
                raise MalformedError(offset)
        return take_column(cython.address(root))
    finally:
        free_column(cython.address(root))
