"""Protobuf's wire format. A cursor checks the bounds of all that is read through it."""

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

LOW_BITS: Final[uint64_t] = 0x0101010101010101
HIGH_BITS: Final[uint64_t] = 0x8080808080808080
EVEN_BYTES: Final[uint64_t] = 0x00FF00FF00FF00FF
EVEN_PAIRS: Final[uint64_t] = 0x0000FFFF0000FFFF
LOW_HALF: Final[uint64_t] = 0x00000000FFFFFFFF

# A cursor lies within a Vector, so SLACK bytes past its end may be looked at, though never used.
# A read that fails moves the cursor to its end, so loops stop, and `failed` is checked after them.
Cursor = cython.struct(at=cython.p_const_uchar, end=cython.p_const_uchar, failed=cython.bint)


class MalformedError(Exception):
    """The bytes at or soon after the offset in `args[0]` are not a protobuf message."""


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def cursor_over(data: cython.p_const_uchar, size: int64_t) -> Cursor:
    return Cursor(data, data + size, False)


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
def word_at(at: cython.p_const_uchar) -> uint64_t:
    word: uint64_t = 0
    memcpy(cython.address(word), at, 8)
    return word


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def low_bytes(count: int64_t) -> uint64_t:
    """A mask of one to eight bytes."""
    return ~cython.cast(uint64_t, 0) >> 64 - 8 * count


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def take_varint(at: cython.pointer[cython.p_const_uchar], end: cython.p_const_uchar) -> uint64_t:
    """Unchecked: `at` is past `end` afterwards if there was no varint before it."""
    # Up to eight bytes at once: a loop would mispredict on every change of length.
    first: cython.p_const_uchar = at[0]
    word: uint64_t = word_at(first)
    stops: uint64_t = ~word & HIGH_BITS
    used: uint64_t = stops ^ stops - 1
    word &= used & ~HIGH_BITS
    word = word & EVEN_BYTES | (word & ~EVEN_BYTES) >> 1
    word = word & EVEN_PAIRS | (word & ~EVEN_PAIRS) >> 2
    word = word & LOW_HALF | (word & ~LOW_HALF) >> 4
    at[0] += (used & LOW_BITS) * LOW_BITS >> 56
    if cython.unlikely(not stops):
        at[0] += 1
        word |= cython.cast(uint64_t, first[8] & 0x7F) << 56
        if first[8] >= 0x80:
            word |= cython.cast(uint64_t, first[9]) << 63
            at[0] = first + MAX_VARINT_BYTES if first[9] < 0x80 else end + 1
    return word


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def take_short_varint(
    at: cython.pointer[cython.p_const_uchar], end: cython.p_const_uchar
) -> uint64_t:
    """For tags, lengths and ids, whose size the processor can guess."""
    first: cython.p_const_uchar = at[0]
    if cython.likely(first[0] < 0x80):
        at[0] += 1
        return first[0]
    if cython.likely(first[1] < 0x80):
        at[0] += 2
        return first[0] & 0x7F | first[1] << 7
    return take_varint(at, end)


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def read_varint(cursor: cython.pointer[Cursor]) -> uint64_t:
    value: uint64_t = take_short_varint(cython.address(cursor.at), cursor.end)
    return fail(cursor) if cython.unlikely(cursor.at > cursor.end) else value


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def next_is(cursor: cython.pointer[Cursor], tag: cython.uchar) -> cython.bint:
    """Passes over a one-byte tag if it is the next."""
    if cursor.at < cursor.end and cursor.at[0] == tag:
        cursor.at += 1
        return True
    return False


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def read_bytes(cursor: cython.pointer[Cursor], size: uint64_t) -> Cursor:
    if cython.unlikely(size > cython.cast(uint64_t, cursor.end - cursor.at)):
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
    span: Cursor = read_bytes(cursor, 8)
    return 0 if cursor.failed else word_at(span.at)


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def move_to(cursor: cython.pointer[Cursor], at: cython.p_const_uchar) -> cython.void:
    if at == cython.NULL:
        fail(cursor)
    else:
        cursor.at = at


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def after_field(
    at: cython.p_const_uchar, end: cython.p_const_uchar, tag: uint64_t, depth: cython.int
) -> cython.p_const_uchar:
    """Where a field's value ends, or NULL. It takes no cursor, so those stay in registers."""
    cursor: Cursor = cursor_over(at, end - at)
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
            move_to(moving, after_field(cursor.at, end, inner, depth + 1))
            inner = read_varint(moving)
    else:
        fail(moving)
    return cython.NULL if cursor.failed else cursor.at


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def skip_field(cursor: cython.pointer[Cursor], tag: uint64_t) -> cython.void:
    move_to(cursor, after_field(cursor.at, cursor.end, tag, 0))
