"""Write XPlane files a column at a time: far faster than protobuf, and past its 2 GiB limit.

An encoded column is an Arrow array that holds the wire bytes of each row.
"""

import tempfile
from collections import defaultdict
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from xcol.protos import message_class

XSpace, XPlane, XLine, XEvent, XStat = (
    message_class(f"xcol.xplane.{name}")
    for name in ("XSpace", "XPlane", "XLine", "XEvent", "XStat")
)
Message = Any  # these classes are made at run time
BYTES = pa.large_binary()


def varint(value: int) -> bytes:
    return bytes([value]) if value < 128 else bytes([value & 127 | 128]) + varint(value >> 7)


def tag(message: Message, name: str) -> bytes:
    """The key of an integer, text or message field."""
    field = message.DESCRIPTOR.fields_by_name[name]
    delimited = field.type in (field.TYPE_STRING, field.TYPE_MESSAGE)
    return varint(field.number << 3 | 2 * delimited)


def varints(values: np.ndarray) -> pa.Array:
    rest = values.astype(np.uint64)
    width = len(varint(int(rest.max(initial=0))))
    digits = np.empty((width, len(rest)), np.uint8)
    used = np.ones(digits.shape, bool)
    for place in range(width):
        digits[place] = rest
        if place + 1 < width:
            rest >>= 7
            np.not_equal(rest, 0, out=used[place + 1])
    digits[:-1] = digits[:-1] & 127 | used[1:].view(np.uint8) << 7
    offsets = np.r_[0, used.sum(axis=0, dtype=np.uint8).cumsum(dtype=np.int64)]
    buffers = [None, pa.py_buffer(offsets), pa.py_buffer(digits.T[used.T])]
    return pa.Array.from_buffers(BYTES, len(rest), buffers)


def join(*parts: bytes | pa.Array) -> pa.Array:
    """Put the parts end to end, row by row."""
    columns = (pa.scalar(p, BYTES) if isinstance(p, bytes) else p for p in (*parts, b""))
    return pc.binary_join_element_wise(*columns)


def join_runs(column: pa.Array, counts: np.ndarray) -> pa.Array:
    """Merge each run of `counts[i]` rows into one row."""
    runs = pa.LargeListArray.from_arrays(np.r_[0, counts.cumsum()], column)
    return pc.binary_join(runs, pa.scalar(b"", BYTES))


def delimited(key: bytes | pa.Array, column: pa.Array) -> pa.Array:
    return join(key, varints(pc.binary_length(column).to_numpy()), column)


def stats(ids: np.ndarray, value_tags: bytes | pa.Array, values: pa.Array) -> pa.Array:
    """Entries of `XEvent.stats`."""
    body = join(tag(XStat, "metadata_id"), varints(ids), value_tags, values)
    return delimited(tag(XEvent, "stats"), body)


def text_stats(ids: np.ndarray, numbers: np.ndarray, prefix: bytes = b"") -> pa.Array:
    """Entries of `XEvent.stats` whose text is `prefix` and a number."""
    text = join(prefix, pa.array(numbers).cast(pa.large_string()).cast(BYTES))
    return stats(ids, tag(XStat, "str_value"), delimited(b"", text))


def events(
    ids: np.ndarray, offsets: np.ndarray, durations: np.ndarray, stats: bytes | pa.Array = b""
) -> pa.Array:
    """Entries of `XLine.events`."""
    body = join(
        *(tag(XEvent, "metadata_id"), varints(ids)),
        *(tag(XEvent, "offset_ps"), varints(offsets)),
        *(tag(XEvent, "duration_ps"), varints(durations)),
        stats,
    )
    return delimited(tag(XLine, "events"), body)


Piece = bytes | range  # bytes at hand, or their place in the spool


class Writer:
    """Collects events for the lines of a trace in a temporary file, then writes the trace."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.size = 0  # of the events so far
        self._spool = tempfile.TemporaryFile(dir=path.parent)  # noqa: SIM115  `finish` closes it
        self._lines: dict[tuple[int, int], list[Piece]] = defaultdict(list)

    def add(self, plane: int, line: int, events: pa.Array) -> None:
        """Append to the line at these positions."""
        written = self._spool.write(join_runs(events, np.array([len(events)]))[0].as_buffer())
        self._lines[plane, line].append(range(self.size, self.size + written))
        self.size += written

    def finish(self, space: Message) -> None:
        """Write `space`, with the collected events in place of its own."""
        planes = []
        for p, plane in enumerate(space.planes):
            lines = [
                _around(line, "events", self._lines[p, n]) for n, line in enumerate(plane.lines)
            ]
            planes.append(_around(plane, "lines", _entries(tag(XPlane, "lines"), lines)))
        with self._spool, self.path.open("wb") as file:
            for piece in _around(space, "planes", _entries(tag(XSpace, "planes"), planes)):
                if isinstance(piece, range):
                    self._spool.seek(piece.start)
                    piece = self._spool.read(len(piece))
                file.write(piece)


def _entries(key: bytes, messages: list[list[Piece]]) -> list[Piece]:
    return [piece for body in messages for piece in (key + varint(sum(map(len, body))), *body)]


def _around(message: Message, name: str, pieces: list[Piece]) -> list[Piece]:
    """Encode `message` with `pieces` as its field `name`, in the profiler's order of fields."""
    number = message.DESCRIPTOR.fields_by_name[name].number
    fields = message.ListFields()
    before = type(message)(**{f.name: value for f, value in fields if f.number < number})
    after = type(message)(**{f.name: value for f, value in fields if f.number > number})
    return [before.SerializeToString(), *pieces, after.SerializeToString(deterministic=True)]
