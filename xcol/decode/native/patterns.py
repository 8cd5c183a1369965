"""Patterns: the bytes of a kind's stats, with a blank for each number that varies.

An event that fits a pattern is of that kind, and gives up its numbers without being parsed.
"""

from typing import Final

import cython
from cython.cimports.libc.stdint import int32_t, int64_t, uint64_t

from xcol.decode.native.memory import Vector, append, append_zeros
from xcol.decode.native.wire import Cursor, low_bytes, take_varint, word_at

LONGEST_PATTERN: Final = 1 << 12
MOST_BLANKS: Final = 1 << 10  # a stat with a number takes four bytes or more
LENGTH_BYTE: Final[uint64_t] = 0xFF00
FITS_NOTHING: Final = 0

# Each is followed by `blank_count` Steps, and a last one without a blank.
Pattern = cython.struct(
    metadata_id=uint64_t,
    setting=uint64_t,  # all else that must be equal
    kind=int32_t,
    flags=int32_t,
    blank_count=int32_t,
    has_namesakes=cython.bint,  # other kinds of the line have its metadata id
    device_start=int32_t,  # which blanks hold the device's clock
    device_duration=int32_t,
)
# Stats that do not vary, whose bytes follow this; then one that does, up to its number.
Step = cython.struct(
    steady_size=int32_t,
    lead_size=int32_t,
    lead_mask=uint64_t,
    lead=uint64_t,
    position=int32_t,
    is_double=cython.bint,
)
Number = cython.struct(bits=uint64_t, position=int32_t)
# Where a varying stat lay in an event that was parsed.
Blank = cython.struct(stat=Cursor, value=Cursor, is_double=cython.bint)


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def fits(
    pattern: cython.pointer[Pattern], stats: Cursor, numbers: cython.pointer[Number]
) -> cython.bint:
    """Fills in the numbers as it goes."""
    at: cython.p_const_uchar = stats.at
    step = cython.cast(cython.pointer[Step], pattern + 1)
    last: cython.pointer[Number] = numbers + pattern.blank_count
    while True:
        size: int64_t = step.steady_size
        words = cython.cast(cython.pointer[uint64_t], step + 1)
        if cython.unlikely(size > stats.end - at):
            return False
        while size > 8:
            if cython.unlikely(word_at(at) != words[0]):
                return False
            at, words, size = at + 8, words + 1, size - 8
        if size:
            if cython.unlikely(word_at(at) & low_bytes(size) != words[0]):
                return False
            at, words = at + size, words + 1
        if numbers == last:
            return at == stats.end
        if cython.unlikely(word_at(at) & step.lead_mask != step.lead):
            return False
        value: cython.p_const_uchar = at + step.lead_size
        at += 2 + at[1]
        if step.is_double:
            numbers.bits, value = word_at(value), value + 8
        else:
            numbers.bits = take_varint(cython.address(value), stats.end)
        if cython.unlikely(value != at):
            return False
        numbers.position = step.position
        numbers += 1
        step = cython.cast(cython.pointer[Step], words)


@cython.cfunc
@cython.nogil
def add_pattern(
    table: cython.pointer[Vector],
    pattern: Pattern,
    stats: Cursor,
    blanks: cython.pointer[Blank],
    numbers: cython.pointer[Number],
) -> cython.int:
    """It fits nothing if its stats are too long, or are written in an unusual way."""
    index: int32_t
    for index in range(pattern.blank_count):
        blank: Blank = blanks[index]
        if (
            blank.value.at - blank.stat.at > 8
            or blank.value.end != blank.stat.end
            or blank.stat.at[1] >= 0x80
        ):
            pattern.setting = FITS_NOTHING
    if stats.end - stats.at > LONGEST_PATTERN:
        pattern.setting = FITS_NOTHING
    append(table, cython.address(pattern), cython.sizeof(Pattern))
    if pattern.setting == FITS_NOTHING:
        return 0
    for index in range(pattern.blank_count):
        blank = blanks[index]
        size: int32_t = blank.value.at - blank.stat.at
        mask: uint64_t = low_bytes(size) & ~LENGTH_BYTE
        lead: uint64_t = word_at(blank.stat.at) & mask
        steady: int32_t = blank.stat.at - stats.at
        add_step(
            table,
            Step(steady, size, mask, lead, numbers[index].position, blank.is_double),
            stats.at,
        )
        stats.at = blank.stat.end
    return add_step(table, Step(stats.end - stats.at, 0, 0, 0, 0, False), stats.at)


@cython.cfunc
@cython.nogil
def add_step(table: cython.pointer[Vector], step: Step, steady: cython.p_const_uchar) -> cython.int:
    append(table, cython.address(step), cython.sizeof(Step))
    append(table, steady, step.steady_size)
    return append_zeros(table, -step.steady_size & 7)
