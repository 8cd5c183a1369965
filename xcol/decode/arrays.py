"""Arrow arrays from Python values and from buffers.

`pa.array` would do, but it imports pandas where that is installed, which takes longer than most
traces take to convert.
"""

import array
from collections.abc import Iterable, Sequence
from itertools import accumulate
from typing import Any

import pyarrow as pa

from xcol.errors import TraceError

TYPE_CODES = {pa.int32(): "i", pa.int64(): "q"}
MAX_TEXT_BYTES = 2**31 - 1  # of one Arrow array


def array_of(values: Iterable[int], arrow_type: pa.DataType) -> pa.Array:
    """Of int32, int64 or bool."""
    if arrow_type == pa.bool_():
        return _bits_of(values)
    numbers = array.array(TYPE_CODES[arrow_type], values)
    return pa.Array.from_buffers(arrow_type, len(numbers), [None, pa.py_buffer(numbers)])


def _bits_of(values: Iterable[int]) -> pa.BooleanArray:
    flags = list(values)
    bits = bytearray(len(flags) // 8 + 1)
    for at, flag in enumerate(flags):
        bits[at // 8] |= flag << at % 8
    return pa.Array.from_buffers(pa.bool_(), len(flags), [None, pa.py_buffer(bits)])


def strings_of(texts: Sequence[bytes | None]) -> pa.StringArray:
    """`texts` are valid UTF-8."""
    ends = list(accumulate((len(text or b"") for text in texts), initial=0))
    if ends[-1] > MAX_TEXT_BYTES:
        raise TraceError(
            "has over 2 GiB of text in one place, which is xcol's limit. Capture again without it."
        )
    offsets = array_of(ends, pa.int32()).buffers()[1]
    buffers = [None, offsets, pa.py_buffer(b"".join(filter(None, texts)))]
    strings = pa.Array.from_buffers(pa.string(), len(texts), buffers)
    return null_unless(_bits_of(text is not None for text in texts), strings)


def null_unless(valid: pa.BooleanArray, values: pa.Array) -> pa.Array:
    """Shares their buffers, so `valid` may not be a slice, and neither may hold nulls."""
    if values.offset:
        values = pa.concat_arrays([values])
    buffers = [valid.buffers()[1], *values.buffers()[1:]]
    return pa.Array.from_buffers(values.type, len(values), buffers)


def batch_from_buffers(schema: pa.Schema, length: int, buffers: dict[str, Any]) -> pa.RecordBatch:
    """Columns of numbers, without a copy."""
    arrays = [
        pa.Array.from_buffers(field.type, length, [None, pa.py_buffer(buffers[field.name])])
        for field in schema
    ]
    return pa.RecordBatch.from_arrays(arrays, schema=schema)
