"""Hashing: strings of 64-bit words to dense numbers, ids to flags, and Riegeli's checksum."""

import os

import cython
from cython.cimports.libc.stdint import int32_t, int64_t, uint64_t

from xcol.decode.native.memory import Vector, append, append_zeros, extend, release

# Random and odd, so that no file can be made to collide. Results do not depend on it.
MULTIPLIER = cython.declare(uint64_t, int.from_bytes(os.urandom(8)) | 1)

Key = cython.struct(hash=uint64_t, start=int64_t, size=int64_t)
# `slots` holds a key's number plus one, or 0 where it is free.
Interner = cython.struct(text=Vector, keys=Vector, slots=Vector, count=int32_t, mask=uint64_t)


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def mix(value: uint64_t) -> uint64_t:
    value *= MULTIPLIER
    return value ^ value >> 32


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def same_words(
    a: cython.pointer[uint64_t], b: cython.pointer[uint64_t], size: int64_t
) -> cython.bint:
    """Not memcmp: its wide loads would wait for the words that were only just stored."""
    at: int64_t
    for at in range(size):  # noqa: SIM110
        if a[at] != b[at]:
            return False
    return True


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def key_at(table: cython.pointer[Interner], number: int32_t) -> cython.pointer[Key]:
    return cython.cast(cython.pointer[Key], table.keys.data) + number


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def words_of(table: cython.pointer[Interner], key: cython.pointer[Key]) -> cython.pointer[uint64_t]:
    return cython.cast(cython.pointer[uint64_t], table.text.data + key.start)


@cython.cfunc
@cython.nogil
def add_slots(table: cython.pointer[Interner]) -> cython.int:
    table.mask = 4 * table.mask + 3 if table.mask else 1023
    table.slots.size = 0
    append_zeros(cython.address(table.slots), 4 * (table.mask + 1))
    slots: cython.pointer[int32_t] = cython.cast(cython.pointer[int32_t], table.slots.data)
    number: int32_t
    for number in range(table.count):
        slot: uint64_t = key_at(table, number).hash & table.mask
        while slots[slot]:
            slot = slot + 1 & table.mask
        slots[slot] = number + 1
    return 0


@cython.cfunc
@cython.inline
@cython.nogil
def intern(
    table: cython.pointer[Interner],
    words: cython.pointer[uint64_t],
    size: int64_t,
    hashed: uint64_t,
) -> int32_t:
    """The number of these words; new ones get the next."""
    if 2 * cython.cast(uint64_t, table.count) >= table.mask:
        add_slots(table)
    slots: cython.pointer[int32_t] = cython.cast(cython.pointer[int32_t], table.slots.data)
    slot: uint64_t = hashed & table.mask
    while slots[slot]:
        key: cython.pointer[Key] = key_at(table, slots[slot] - 1)
        if (
            key.hash == hashed
            and key.size == size
            and same_words(words_of(table, key), words, size)
        ):
            return slots[slot] - 1
        slot = slot + 1 & table.mask
    key = cython.cast(cython.pointer[Key], extend(cython.address(table.keys), cython.sizeof(Key)))
    key[0] = Key(hashed, table.text.size, size)
    append(cython.address(table.text), words, 8 * size)
    table.count += 1
    slots[slot] = table.count
    return table.count - 1


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def empty_interner(table: cython.pointer[Interner]) -> cython.void:
    """Keeps its memory, which would take a page fault every 4 KB to get again."""
    table.text.size = table.keys.size = table.count = table.mask = 0


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def free_interner(table: cython.pointer[Interner]) -> cython.void:
    release(cython.address(table.text))
    release(cython.address(table.keys))
    release(cython.address(table.slots))


Flagged = cython.struct(id=uint64_t, flags=cython.int)


@cython.final
@cython.cclass
class IdFlags:
    """A fixed map from metadata ids to flags that are not 0. Other ids give 0."""

    storage: Vector
    slots: cython.pointer[Flagged]
    mask: uint64_t

    def __init__(self, flags: dict):
        self.mask = (8 << len(flags).bit_length()) - 1
        append_zeros(cython.address(self.storage), (self.mask + 1) * cython.sizeof(Flagged))
        self.slots = cython.cast(cython.pointer[Flagged], self.storage.data)
        signed: int64_t
        for signed, value in flags.items():
            self.find(signed)[0] = Flagged(signed, value)

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(check=False)
    def find(self, wanted: uint64_t) -> cython.pointer[Flagged]:
        slot: uint64_t = mix(wanted) & self.mask
        while self.slots[slot].flags and self.slots[slot].id != wanted:
            slot = slot + 1 & self.mask
        return self.slots + slot

    def __dealloc__(self):
        release(cython.address(self.storage))
