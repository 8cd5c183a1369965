"""Kinds: all that an event has in common with others, stored once.

Most events differ from many others only in their times and a few numbers. The rest is laid out as
a key of whole words, which is quick to hash and compare: a KindHead, then a KindStat for each stat,
each followed by its text. Equal keys share an id, first within a thread, then within the trace.
"""

from typing import Final

import cython
from cython.cimports.libc.stdint import int32_t, int64_t, uint64_t
from cython.cimports.libc.string import memset

from xcol.decode.native.intern import (
    Interner,
    Key,
    empty_interner,
    free_interner,
    intern,
    key_at,
    mix,
    words_of,
)
from xcol.decode.native.memory import Vector, append, extend, reserve
from xcol.decode.native.wire import LENGTH_DELIMITED, MAX_VARINT_BYTES, low_bytes, word_at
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
    STAT_METADATA_ID,
    STAT_VARIES,
    XEVENT_NUM_OCCURRENCES,
    XSTAT_DOUBLE_VALUE,
)

# Past this the trace's table starts afresh, so a stat that never repeats costs no memory.
KIND_TABLE_BYTES: Final = 16 << 20
VARIES: Final = 256  # added to a KindStat's tag
LENGTH_BYTES: Final = 5

KindHead = cython.struct(
    plane_index=uint64_t,
    line_index=uint64_t,
    metadata_id=uint64_t,
    data_tag=uint64_t,
    occurrences=uint64_t,
    is_op=uint64_t,
)
KindStat = cython.struct(id=uint64_t, tag=uint64_t, bits=uint64_t)


@cython.cfunc
@cython.nogil
def add_text(
    key: cython.pointer[Vector], text: cython.p_const_uchar, size: int64_t, hashed: uint64_t
) -> int64_t:
    """Appends text, filled up to whole words, and gives the hash with it (never -1: an error)."""
    words = cython.cast(cython.pointer[uint64_t], extend(key, size + 7 & ~7))
    at: int64_t
    for at in range(0, size, 8):
        word: uint64_t = word_at(text + at)
        if size - at < 8:
            word &= low_bytes(size - at)
        words[at >> 3] = word
        hashed = mix(hashed ^ word)
    return hashed >> 1


@cython.cfunc
@cython.inline
@cython.nogil
def write_varint(out: cython.pointer[Vector], value: uint64_t) -> cython.int:
    reserve(out, MAX_VARINT_BYTES)
    at: cython.p_uchar = out.data + out.size
    while value >= 0x80:
        at[0] = value | 0x80
        at, value = at + 1, value >> 7
    at[0] = value
    out.size = at + 1 - out.data
    return 0


@cython.cfunc
@cython.nogil
def write_field(out: cython.pointer[Vector], tag: uint64_t, value: uint64_t) -> cython.int:
    write_varint(out, tag)
    return write_varint(out, value)


@cython.cfunc
@cython.nogil
def open_message(out: cython.pointer[Vector], tag: uint64_t) -> int64_t:
    """Leaves room for a length, which `close_message` fills in as a varint of fixed width."""
    write_varint(out, tag)
    extend(out, LENGTH_BYTES)
    return out.size


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def close_message(out: cython.pointer[Vector], start: int64_t) -> cython.void:
    at: cython.int
    for at in range(LENGTH_BYTES):
        more: cython.int = 0x80 if at < LENGTH_BYTES - 1 else 0
        out.data[start - LENGTH_BYTES + at] = out.size - start >> 7 * at & 0x7F | more


@cython.cfunc
@cython.nogil
def write_kind(
    out: cython.pointer[Vector], kind_id: int32_t, words: cython.pointer[uint64_t], size: int64_t
) -> cython.int:
    """A key as the Kind message of protos/dataset.proto."""
    head = cython.cast(cython.pointer[KindHead], words)
    kind_start: int64_t = open_message(out, KINDS_KINDS)
    write_field(out, KIND_KIND_ID, kind_id)
    write_field(out, KIND_PLANE_INDEX, head.plane_index)
    write_field(out, KIND_LINE_INDEX, head.line_index)
    write_field(out, KIND_METADATA_ID, head.metadata_id)
    write_field(out, KIND_IS_OP, head.is_op)
    if head.data_tag == XEVENT_NUM_OCCURRENCES:
        write_field(out, KIND_NUM_OCCURRENCES, head.occurrences)
    else:
        write_field(out, KIND_HAS_OFFSET, head.data_tag)
    at = cython.cast(cython.p_uchar, head + 1)
    while at < cython.cast(cython.p_uchar, words + size):
        stat = cython.cast(cython.pointer[KindStat], at)
        at += cython.sizeof(KindStat)
        tag: uint64_t = stat.tag & ~VARIES
        stat_start: int64_t = open_message(out, KIND_STATS)
        write_field(out, STAT_METADATA_ID, stat.id)
        write_field(out, STAT_VARIES, stat.tag & VARIES)
        if tag == XSTAT_DOUBLE_VALUE:
            write_varint(out, tag)
            append(out, cython.address(stat.bits), 8)
        elif tag:
            write_field(out, tag, stat.bits)
        if tag & 7 == LENGTH_DELIMITED:
            append(out, at, stat.bits)
            at += stat.bits + 7 & ~7
        close_message(out, stat_start)
    close_message(out, kind_start)
    return 0


@cython.final
@cython.cclass
class KindTable:
    """The kinds of one trace. Batches pass through it in order, so ids do not depend on threads."""

    kinds: Interner
    first_id: int64_t

    def __dealloc__(self):
        free_interner(cython.address(self.kinds))

    def forget(self) -> None:
        """Later kinds get new ids. Each has one line, so that is no loss once the line is over."""
        self.start_afresh()

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def start_afresh(self) -> cython.void:
        self.first_id += self.kinds.count
        empty_interner(cython.address(self.kinds))

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def adopt(
        self,
        found: cython.pointer[Interner],
        known_ids: cython.pointer[Vector],
        column: cython.pointer[int32_t],
        count: int32_t,
        new: cython.pointer[Vector],
    ) -> cython.int:
        """Turns a column of `found` kinds into ids; writes the new ones, as a Kinds message."""
        table: cython.pointer[Interner] = cython.address(self.kinds)
        if table.text.size > KIND_TABLE_BYTES:
            self.start_afresh()
        added: int64_t = 4 * found.count - known_ids.size
        memset(extend(known_ids, added), -1, added)
        ids = cython.cast(cython.pointer[int32_t], known_ids.data)
        first_id: int32_t = self.first_id
        row: int32_t
        for row in range(count):
            number: int32_t = column[row]
            if cython.unlikely(ids[number] < first_id):
                key: cython.pointer[Key] = key_at(found, number)
                words: cython.pointer[uint64_t] = words_of(found, key)
                known: int32_t = table.count
                ids[number] = first_id + intern(table, words, key.size, key.hash)
                if table.count > known:
                    write_kind(new, ids[number], words, key.size)
            column[row] = ids[number]
        return 0
