"""Growable C arrays, and the object that lends a finished one to Arrow."""

from typing import Final

import cython
from cython.cimports.cpython.buffer import PyBuffer_FillInfo
from cython.cimports.libc.stdint import int64_t
from cython.cimports.libc.stdlib import free, realloc
from cython.cimports.libc.string import memcpy, memset

# Every vector has this much room past its size, so that it can be handled a word at a time, and a
# few fields can be read before their bounds are checked.
SLACK: Final = 64
SPARE_COUNT: Final = 128
SPARE_MIN_BYTES: Final = 1 << 16
SPARE_TOTAL_BYTES: Final = 64 << 20

Vector = cython.struct(data=cython.p_uchar, size=int64_t, capacity=int64_t)


@cython.cfunc
@cython.nogil
def grow(vector: cython.pointer[Vector], needed: int64_t) -> cython.int:
    capacity: int64_t = max(needed, 2 * vector.capacity, 64)
    data: cython.p_void = realloc(vector.data, capacity)
    if data == cython.NULL:
        raise MemoryError
    vector.data = cython.cast(cython.p_uchar, data)
    vector.capacity = capacity
    return 0


@cython.cfunc
@cython.inline
@cython.nogil
def reserve(vector: cython.pointer[Vector], size: int64_t) -> cython.int:
    if cython.unlikely(vector.size + size + SLACK > vector.capacity):
        grow(vector, vector.size + size + SLACK)
    return 0


@cython.cfunc
@cython.inline
@cython.nogil
def extend(vector: cython.pointer[Vector], size: int64_t) -> cython.p_uchar:
    """Adds `size` bytes, and gives them to be filled."""
    reserve(vector, size)
    vector.size += size
    return vector.data + vector.size - size


@cython.cfunc
@cython.inline
@cython.nogil
def append(vector: cython.pointer[Vector], data: cython.p_const_void, size: int64_t) -> cython.int:
    memcpy(extend(vector, size), data, size)
    return 0


@cython.cfunc
@cython.inline
@cython.nogil
def append_zeros(vector: cython.pointer[Vector], size: int64_t) -> cython.int:
    memset(extend(vector, size), 0, size)
    return 0


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def release(vector: cython.pointer[Vector]) -> cython.void:
    free(vector.data)
    memset(vector, 0, cython.sizeof(Vector))


# Large blocks are kept for the next batch: fresh ones would cost a page fault every 4 KB.
# Only code that holds the GIL touches these.
spares = cython.declare(Vector[SPARE_COUNT])
spare_bytes = cython.declare(int64_t, 0)


@cython.cfunc
@cython.exceptval(check=False)
def recycle(vector: cython.pointer[Vector]) -> cython.void:
    global spare_bytes
    index: cython.int
    usable: int64_t = vector.capacity - SLACK
    # `reuse` asks for no other size, so any other block would lie here for good.
    fits_again: cython.bint = usable >= SPARE_MIN_BYTES and usable & usable - 1 == 0
    if fits_again and spare_bytes + vector.capacity <= SPARE_TOTAL_BYTES:
        for index in range(SPARE_COUNT):
            if not spares[index].capacity:
                spare_bytes += vector.capacity
                spares[index], vector[0] = vector[0], spares[index]
                return
    release(vector)


@cython.cfunc
def reuse(vector: cython.pointer[Vector], size: int64_t) -> cython.int:
    """Makes room in an empty vector, from a spare block if one fits."""
    global spare_bytes
    index: cython.int
    if size < SPARE_MIN_BYTES:
        return reserve(vector, size)
    # Powers of two, so that blocks fit again. The part that is never touched costs no memory.
    capacity: int64_t = SPARE_MIN_BYTES
    while capacity < size:
        capacity *= 2
    for index in range(SPARE_COUNT):
        if spares[index].capacity == capacity + SLACK:
            spares[index], vector[0] = vector[0], spares[index]
            spare_bytes -= vector.capacity
            vector.size = 0
            return 0
    return reserve(vector, capacity)


@cython.final
@cython.cclass
class Buffer:
    """Owns a vector and shows it to Python as bytes, without a copy."""

    vector: Vector

    def __getbuffer__(self, view: cython.pointer[cython.Py_buffer], flags: cython.int):
        PyBuffer_FillInfo(view, self, self.vector.data, self.vector.size, 0, flags)

    def __dealloc__(self):
        recycle(cython.address(self.vector))


@cython.cfunc
def take(vector: cython.pointer[Vector]) -> Buffer:
    """Moves a vector's bytes into a Buffer, and leaves it empty."""
    buffer: Buffer = Buffer()
    reserve(vector, 0)
    buffer.vector = vector[0]
    memset(vector, 0, cython.sizeof(Vector))
    return buffer


@cython.ccall
def allocate(size: int64_t) -> Buffer:
    buffer: Buffer = Buffer()
    reuse(cython.address(buffer.vector), size)
    buffer.vector.size = size
    return buffer


def copy_of(data: cython.const[cython.uchar][::1]) -> Buffer:
    buffer: Buffer = allocate(len(data))
    if len(data):
        memcpy(buffer.vector.data, cython.address(data[0]), len(data))
    return buffer


@cython.cfunc
def point_at(buffers: dict, pointers: cython.p_void) -> cython.int:
    """Sets the pointers that make up a struct to the data of these buffers, in order."""
    buffer: Buffer
    for index, buffer in enumerate(buffers.values()):
        cython.cast(cython.pointer[cython.p_void], pointers)[index] = buffer.vector.data
    return 0


@cython.cfunc
def enlarge(buffers: dict, widths: dict, capacity: int64_t, pointers: cython.p_void) -> cython.int:
    """Gives each column room for more values, and points at them anew."""
    for name, width in widths.items():
        old: Buffer = buffers[name]
        new: Buffer = allocate(width * capacity)
        memcpy(new.vector.data, old.vector.data, old.vector.size)
        buffers[name] = new
    return point_at(buffers, pointers)
