"""Growable C arrays, and the object that lends a finished one to Arrow."""

from typing import Final

import cython
from cython.cimports.cpython.buffer import PyBuffer_FillInfo
from cython.cimports.libc.stdint import int64_t
from cython.cimports.libc.stdlib import free, realloc
from cython.cimports.libc.string import memcpy, memset

# Every vector has this much room past its size, so that it can be handled a word at a time.
SLACK: Final = 16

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
    if vector.size + size + SLACK > vector.capacity:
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


@cython.final
@cython.cclass
class Buffer:
    """Owns a vector and shows it to Python as bytes, without a copy."""

    vector: Vector

    def __getbuffer__(self, view: cython.pointer[cython.Py_buffer], flags: cython.int):
        PyBuffer_FillInfo(view, self, self.vector.data, self.vector.size, 0, flags)

    def __dealloc__(self):
        release(cython.address(self.vector))


@cython.cfunc
def take(vector: cython.pointer[Vector]) -> Buffer:
    """Moves a vector's bytes into a Buffer, and leaves it empty."""
    buffer: Buffer = Buffer()
    reserve(vector, 0)
    buffer.vector = vector[0]
    memset(vector, 0, cython.sizeof(Vector))
    return buffer


@cython.cfunc
def allocate(size: int64_t) -> Buffer:
    buffer: Buffer = Buffer()
    extend(cython.address(buffer.vector), size)
    return buffer
