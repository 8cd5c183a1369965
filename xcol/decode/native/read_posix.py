"""Reading at an offset, where the C library can. The build takes read_other.py elsewhere."""

import cython
from cython.cimports.libc.stdint import int64_t
from cython.cimports.posix.unistd import pread


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def read_at(descriptor: cython.int, data: cython.p_void, size: int64_t, offset: int64_t) -> int64_t:
    return pread(descriptor, data, size, offset) if descriptor >= 0 else -1
