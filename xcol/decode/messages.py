"""Protobuf messages as Arrow tables, with the schemas in protos/."""

import gzip
import io
import zlib
from collections.abc import Iterable
from functools import cache
from typing import Any

import pyarrow as pa

from xcol import limits
from xcol.decode import _native
from xcol.decode.arrays import array_of, strings_of
from xcol.errors import TraceError
from xcol.generated.fields import MESSAGES

SCALARS = {
    "bool": (_native.AS_BOOL, pa.bool_()),
    "int32": (_native.AS_INT32, pa.int32()),
    "int64": (_native.AS_INT64, pa.int64()),
    "uint64": (_native.AS_INT64, pa.uint64()),
    "double": (_native.AS_DOUBLE, pa.float64()),
    "string": (_native.AS_BYTES, pa.string()),
    "bytes": (_native.AS_BYTES, pa.binary()),
}


@cache
def _describe(type_name: str, number: int = 0, repeated: bool = False, oneof: int = 0) -> tuple:
    """The native decoder's plan for a field, and the Arrow type that comes of it."""
    if repeated:
        item_plan, item_type = _describe(type_name)
        return (_native.AS_LIST, number, 0, [item_plan]), pa.list_(
            pa.field("element", item_type, False)
        )
    if type_name in SCALARS:
        layout, arrow_type = SCALARS[type_name]
        return (layout, number, oneof, []), arrow_type
    plans, columns = [], []
    for name, field_number, field_type, field_repeated, field_oneof in MESSAGES[type_name]:
        plan, arrow_type = _describe(field_type, field_number, field_repeated, field_oneof)
        plans.append(plan)
        columns.append(pa.field(name, arrow_type, nullable=bool(field_oneof)))
    return (_native.AS_STRUCT, number, 0, plans), pa.struct(columns)


@cache
def schema_of(message: str) -> pa.Schema:
    return pa.schema(_describe(message)[1])


def batch_of(message: str, *structs: pa.StructArray, **columns: Any) -> pa.RecordBatch:
    """Rows of `message`: each column as given, or else the field of that name in `structs`."""
    given = {field.name: struct.field(field.name) for struct in structs for field in struct.type}
    given |= columns
    schema = schema_of(message)
    arrays = [
        column
        if isinstance(column := given[field.name], pa.Array)
        else array_of(column, field.type)
        for field in schema
    ]
    return pa.RecordBatch.from_arrays(arrays, schema=schema)


class MessageDecoder:
    """Decodes the messages of one trace, and counts the strings that were not UTF-8."""

    def __init__(self) -> None:
        self.invalid_utf8 = 0
        self._inflated_bytes = 0

    def decode(self, message: str, spans: Iterable[tuple[int, Any]]) -> pa.StructArray:
        """One row for each (file offset, bytes)."""
        plan, arrow_type = _describe(message)
        self._inflated_bytes = 0
        return self._array(arrow_type, *_native.decode_messages(plan, list(spans)))

    def _array(
        self, arrow_type: pa.DataType, length: int, buffers: list, children: list
    ) -> pa.Array:
        arrays = [
            self._array(arrow_type.field(at).type, *child) for at, child in enumerate(children)
        ]
        if pa.types.is_struct(arrow_type) and "compressed_str_value" in arrow_type.names:
            self._inflate(arrays, arrow_type.names)
        wrapped = [None if buffer is None else pa.py_buffer(buffer) for buffer in buffers]
        result = pa.Array.from_buffers(arrow_type, length, wrapped, children=arrays or None)
        if arrow_type == pa.string():
            try:
                result.validate(full=True)
            except pa.ArrowInvalid:
                return strings_of(list(map(self._mend, result.view(pa.binary()).to_pylist())))
        return result

    def _mend(self, text: bytes | None) -> bytes | None:
        mended = text and text.decode(errors="replace").encode()
        self.invalid_utf8 += mended != text
        return mended

    def _inflate(self, stat: list[pa.Array], names: list[str]) -> None:
        """SQL cannot gunzip, so a compressed string is also stored as a plain one."""
        packed, text_at = stat[names.index("compressed_str_value")], names.index("str_value")
        if packed.null_count < len(packed):
            pairs = zip(
                packed.to_pylist(), stat[text_at].view(pa.binary()).to_pylist(), strict=True
            )
            stat[text_at] = strings_of(
                [text if data is None else self._mend(self._gunzip(data)) for data, text in pairs]
            )

    def _gunzip(self, data: bytes) -> bytes | None:
        """None if it is no gzip: the trace is still valid, and `bytes_value` keeps the bytes."""
        room = limits.COMPRESSED_STAT_BYTES - self._inflated_bytes
        try:
            text = gzip.GzipFile(fileobj=io.BytesIO(data)).read(room + 1)
        except (gzip.BadGzipFile, zlib.error, EOFError):
            return None
        if len(text) > room:
            raise TraceError(
                f"has compressed stats that expand to over {limits.COMPRESSED_STAT_BYTES >> 20} "
                "MiB in one batch, which is xcol's limit. Capture again without them."
            )
        self._inflated_bytes += len(text)
        return text
