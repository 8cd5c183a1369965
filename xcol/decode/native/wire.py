"""Protobuf's wire format. Every read of trace bytes goes through here, and is bounds-checked."""

from typing import Final

import cython
from cython.cimports.libc.stdint import int64_t, uint64_t
from cython.cimports.libc.string import memcpy

VARINT: Final = 0
FIXED64: Final = 1
LENGTH_DELIMITED: Final = 2
GROUP_START: Final = 3
GROUP_END: Final = 4
FIXED32: Final = 5

MAX_VARINT_BYTES: Final = 10
MAX_GROUP_DEPTH: Final = 100  # protobuf's own limit

# A read that fails moves the cursor to its end, so loops stop, and `failed` is checked after them.
Cursor = cython.struct(at=cython.p_const_uchar, end=cython.p_const_uchar, failed=cython.bint)


class MalformedError(Exception):
    """The bytes at or soon after the offset in `args[0]` are not a protobuf message."""


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def cursor_over(data: cython.p_const_uchar, size: int64_t) -> Cursor:
    cursor: Cursor
    cursor.at = data
    cursor.end = data + size
    cursor.failed = False
    return cursor


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def fail(cursor: cython.pointer[Cursor]) -> uint64_t:
    cursor.at = cursor.end
    cursor.failed = True
    return 0


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def read_varint(cursor: cython.pointer[Cursor]) -> uint64_t:
    if cursor.at < cursor.end and cursor.at[0] < 0x80:
        cursor.at += 1
        return cursor.at[-1]
    value: uint64_t = 0
    index: cython.int
    for index in range(min(cursor.end - cursor.at, MAX_VARINT_BYTES)):
        value |= cython.cast(uint64_t, cursor.at[index] & 0x7F) << 7 * index
        if cursor.at[index] < 0x80:
            cursor.at += index + 1
            return value
    return fail(cursor)


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def read_bytes(cursor: cython.pointer[Cursor], size: uint64_t) -> Cursor:
    if size > cython.cast(uint64_t, cursor.end - cursor.at):
        size = fail(cursor)
    cursor.at += size
    return cursor_over(cursor.at - size, size)


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def read_delimited(cursor: cython.pointer[Cursor]) -> Cursor:
    size: uint64_t = read_varint(cursor)
    return read_bytes(cursor, size)


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def read_fixed64(cursor: cython.pointer[Cursor]) -> uint64_t:
    value: uint64_t = 0
    span: Cursor = read_bytes(cursor, 8)
    if not cursor.failed:
        memcpy(cython.address(value), span.at, 8)
    return value


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def after_field(cursor: Cursor, tag: uint64_t, depth: cython.int) -> Cursor:
    """The cursor past a field's value. By value, so that callers keep theirs in registers."""
    moving: cython.pointer[Cursor] = cython.address(cursor)
    wire_type: cython.int = tag & 7
    if tag >> 32 or (tag < 8 and depth == 0):
        fail(moving)
    elif wire_type == VARINT:
        read_varint(moving)
    elif wire_type == LENGTH_DELIMITED:
        read_delimited(moving)
    elif wire_type == FIXED64:
        read_bytes(moving, 8)
    elif wire_type == FIXED32:
        read_bytes(moving, 4)
    elif wire_type == GROUP_START and depth < MAX_GROUP_DEPTH:
        inner: uint64_t = read_varint(moving)
        while inner != tag - GROUP_START + GROUP_END and not cursor.failed:
            cursor = after_field(cursor, inner, depth + 1)
            inner = read_varint(moving)
    else:
        fail(moving)
    return cursor


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def skip_field(cursor: cython.pointer[Cursor], tag: uint64_t) -> cython.void:
    cursor[0] = after_field(cursor[0], tag, 0)


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def put_varint(out: cython.p_uchar, value: uint64_t) -> cython.p_uchar:
    """Writes at `out`, where the caller has made room, and gives the place after."""
    while value >= 0x80:
        out[0] = value | 0x80
        out += 1
        value >>= 7
    out[0] = value
    return out + 1


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def put_field(out: cython.p_uchar, tag: uint64_t, value: uint64_t) -> cython.p_uchar:
    return put_varint(put_varint(out, tag), value)


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def varint_size(value: uint64_t) -> cython.int:
    size: cython.int = 1
    while value >= 0x80:
        size += 1
        value >>= 7
    return size
