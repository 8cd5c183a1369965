"""HighwayHash, the checksum of Riegeli's chunks. No well-kept Python package has it."""

from typing import Final

import cython
from cython.cimports.libc.stdint import int64_t, uint32_t, uint64_t
from cython.cimports.libc.string import memcpy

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
