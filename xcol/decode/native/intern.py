"""Hashing: strings of 64-bit words to dense numbers, ids to flags, and Riegeli's checksum."""

import os
from typing import Final

import cython
from cython.cimports.libc.stdint import int32_t, int64_t, uint32_t, uint64_t
from cython.cimports.libc.string import memcpy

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
def clear_interner(table: cython.pointer[Interner]) -> cython.void:
    release(cython.address(table.text))
    release(cython.address(table.keys))
    release(cython.address(table.slots))
    table.count = 0
    table.mask = 0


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


PACKET_BYTES: Final = 32
# HighwayHash's state: two vectors and two multipliers, of four lanes each.
Highway = cython.struct(v0=uint64_t[4], v1=uint64_t[4], mul0=uint64_t[4], mul1=uint64_t[4])
HIGHWAY_MUL0 = (0xDBE6D5D5FE4CCE2F, 0xA4093822299F31D0, 0x13198A2E03707344, 0x243F6A8885A308D3)
HIGHWAY_MUL1 = (0x3BD39E10CB0EF593, 0xC0ACF169B5F18A8C, 0xBE5466CF34E90C6C, 0x452821E638D01377)
ZIPPER = cython.declare(cython.int[16], [3, 12, 2, 5, 14, 1, 15, 0, 11, 4, 10, 13, 9, 6, 8, 7])


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def add_zipped(target: cython.pointer[uint64_t], lanes: cython.pointer[uint64_t]) -> cython.void:
    """Adds `lanes`, with the bytes of each pair of them shuffled."""
    source = cython.cast(cython.p_uchar, lanes)
    lane: cython.int
    at: cython.int
    for lane in range(4):
        for at in range(8):
            byte: uint64_t = source[8 * (lane & 2) + ZIPPER[8 * (lane & 1) + at]]
            target[lane] += byte << 8 * at


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def absorb(state: cython.pointer[Highway], packet: cython.p_const_void) -> cython.void:
    lanes = cython.declare(uint64_t[4])
    memcpy(lanes, packet, PACKET_BYTES)
    at: cython.int
    for at in range(4):
        state.v1[at] += state.mul0[at] + lanes[at]
        state.mul0[at] ^= cython.cast(uint32_t, state.v1[at]) * (state.v0[at] >> 32)
        state.v0[at] += state.mul1[at]
        state.mul1[at] ^= cython.cast(uint32_t, state.v0[at]) * (state.v1[at] >> 32)
    add_zipped(state.v0, state.v1)
    add_zipped(state.v1, state.v0)


@cython.cfunc
def absorb_tail(state: cython.pointer[Highway], tail: bytes) -> cython.int:
    size: uint64_t = len(tail)
    at: cython.int
    for at in range(4):
        state.v0[at] += size << 32 | size
        low: uint32_t = state.v1[at]
        high: uint32_t = state.v1[at] >> 32
        low, high = low << size | low >> 32 - size, high << size | high >> 32 - size
        state.v1[at] = cython.cast(uint64_t, high) << 32 | low
    words, odd = tail[: size & ~3], tail[size & ~3 :]
    packet: bytes = words
    if size >= 16:
        packet = words.ljust(28, b"\0") + tail[-4:]
    elif odd:
        packet = words.ljust(16, b"\0") + bytes([odd[0], odd[len(odd) >> 1], odd[-1]])
    packet = packet.ljust(PACKET_BYTES, b"\0")
    absorb(state, cython.cast(cython.p_const_char, packet))
    return 0


@cython.cfunc
@cython.exceptval(check=False)
def swap_halves(value: uint64_t) -> uint64_t:
    return value << 32 | value >> 32


def highway_hash(key: tuple, blocks: object) -> int:
    """The 64-bit HighwayHash of these blocks of bytes, end to end. The key is four words."""
    state = cython.declare(Highway)
    at: int64_t
    for at in range(4):
        state.mul0[at], state.mul1[at] = HIGHWAY_MUL0[at], HIGHWAY_MUL1[at]
        state.v0[at] = state.mul0[at] ^ cython.cast(uint64_t, key[at])
        state.v1[at] = state.mul1[at] ^ swap_halves(key[at])
    tail: bytes = b""
    for block in blocks:
        tail += block
        data: cython.p_const_char = tail
        packets: int64_t = len(tail) // PACKET_BYTES
        with cython.nogil:
            for at in range(packets):
                absorb(cython.address(state), data + at * PACKET_BYTES)
        tail = tail[packets * PACKET_BYTES :]
    if tail:
        absorb_tail(cython.address(state), tail)
    permuted = cython.declare(uint64_t[4])
    for _ in range(4):
        for at in range(4):
            permuted[at] = swap_halves(state.v0[at ^ 2])
        absorb(cython.address(state), permuted)
    return state.v0[0] + state.v1[0] + state.mul0[0] + state.mul1[0]
