"""Stands in for read_posix.py on Windows: it fails, and so every read goes through Python."""

import cython
from cython.cimports.libc.stdint import int64_t


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def read_at(descriptor: cython.int, data: cython.p_void, size: int64_t, offset: int64_t) -> int64_t:
    return -1
