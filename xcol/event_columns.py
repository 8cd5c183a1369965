"""The columns of the `events` view, worked out with Arrow from the decoder's tables."""

from collections.abc import Generator, Iterator, Sequence
from concurrent.futures import Executor
from contextlib import closing
from functools import partial
from itertools import count

import pyarrow as pa
import pyarrow.compute as pc

from xcol.decode.arrays import array_of, null_unless
from xcol.decode.lines import EPOCH_NS, Lines
from xcol.decode.threads import MAX_BATCHES_AHEAD, map_ahead
from xcol.decode.trace import Output, TraceDecoder
from xcol.errors import XcolError

# The columns of the `events` view that a trace alone can tell.
SCHEMA = pa.schema(
    {
        "event_id": pa.int64(),
        "plane_index": pa.int32(),
        "plane": pa.string(),
        "line_index": pa.int32(),
        "line": pa.string(),
        "line_id": pa.int64(),
        "metadata_id": pa.int64(),
        "name": pa.string(),
        "display_name": pa.string(),
        "start_ps": pa.int64(),
        "end_ps": pa.int64(),
        "duration_ps": pa.int64(),
        "self_ps": pa.int64(),
        "depth": pa.int32(),
        "parent_id": pa.int64(),
        "num_occurrences": pa.int64(),
        "offset_ps": pa.int64(),
        "wall_ns": pa.int64(),
    }
)
NESTING_COLUMNS = {"self_ps", "depth", "parent_id"}
# Each event repeats its names, and a TPU op's name is its whole HLO text.
BATCH_TEXT_BYTES = 256 << 20


def schema_for(columns: Sequence[str] | None) -> pa.Schema:
    if columns is None:
        return SCHEMA
    names = [columns] if isinstance(columns, str) else list(columns)
    unknown = [name for name in names if name not in SCHEMA.names]
    if unknown or not names:
        problem = f"there is no column {unknown[0]!r}" if names else "no column was asked for"
        raise XcolError(f"{problem}. Choose from: {', '.join(SCHEMA.names)}.")
    return pa.schema(map(SCHEMA.field, names))


def event_batches(
    decoder: TraceDecoder, schema: pa.Schema, pool: Executor, threads: int
) -> Generator[pa.RecordBatch]:
    nest = not NESTING_COLUMNS.isdisjoint(schema.names)
    names = _Names(decoder)
    with closing(decoder.events(pool, threads, with_stats=False, nest=nest)) as outputs:
        parts = _events_with_kinds(outputs, names, names.rows_that_fit(schema))
        ahead = min(threads, MAX_BATCHES_AHEAD)
        with closing(map_ahead(pool, partial(_join, schema, names), parts, ahead)) as joined:
            yield from joined


class _Names:
    """The planes, lines and event dictionaries of a trace."""

    def __init__(self, decoder: TraceDecoder) -> None:
        self._entry_indexes: dict[tuple[int, int], int] = {}
        entries = []
        for output in decoder.dictionaries(with_stats=False):
            rows = output.build()
            if output.table == "planes":
                planes = rows
            elif output.table == "event_metadata":
                self._entry_indexes.update(zip(_entry_keys(rows), count(len(self._entry_indexes))))
                entries.append(rows.select(["name", "display_name"]))
        lines = decoder.lines.rows()
        # Each column, with the column of a kind that gives its row.
        self.columns: dict[str, tuple[pa.Array, str]] = {
            "plane": (planes["name"], "plane_index"),
            "line": (lines["name"], "line_index"),
            "line_id": (lines["id"], "line_index"),
            "base_ps": (lines["base_ps"], "line_index"),
            "origin_ns": (_origins_ns(decoder.lines, lines), "line_index"),
        }
        for name in ("name", "display_name"):
            texts = [pa.nulls(0, pa.string()), *(rows[name] for rows in entries)]
            self.columns[name] = pa.concat_arrays(texts), "entry_index"

    def rows_that_fit(self, schema: pa.Schema) -> int:
        texts = [self.columns[field.name][0] for field in schema if field.type == pa.string()]
        longest = sum(pc.max(pc.binary_length(text)).as_py() or 0 for text in texts)
        return max(1, BATCH_TEXT_BYTES // (longest or 1))

    def with_entry_index(self, kinds: pa.RecordBatch) -> pa.RecordBatch:
        indexes = [self._entry_indexes.get(key, -1) for key in _entry_keys(kinds)]
        is_known = array_of((index >= 0 for index in indexes), pa.bool_())
        column = null_unless(is_known, array_of(indexes, pa.int32()))
        return kinds.drop_columns("stats").append_column("entry_index", column)


def _entry_keys(rows: pa.RecordBatch) -> Iterator[tuple[int, int]]:
    return zip(rows["plane_index"].to_pylist(), rows["metadata_id"].to_pylist(), strict=True)


def _origins_ns(lines: Lines, rows: pa.RecordBatch) -> pa.Array:
    """With no capture start, the origin is that of the lines in epoch time, and no other line's."""
    if lines.start_time_ns is None:
        return pa.nulls(len(rows), pa.int64())
    stamps = rows["timestamp_ns"].to_pylist()
    shared = array_of((at >= EPOCH_NS or not lines.mixed_clocks for at in stamps), pa.bool_())
    return null_unless(shared, array_of([lines.start_time_ns] * len(rows), pa.int64()))


def _events_with_kinds(
    outputs: Iterator[Output], names: _Names, most_rows: int
) -> Iterator[tuple[pa.RecordBatch, pa.RecordBatch]]:
    """Each batch of events, with the kinds so far, whose row number is their id."""
    kinds: list[pa.RecordBatch] = []
    for output in outputs:
        rows = output.build()
        if output.table == "events":
            yield from (
                (rows.slice(at, most_rows), kinds[0]) for at in range(0, len(rows), most_rows)
            )
        elif len(rows):
            kinds = [pa.concat_batches([*kinds, names.with_entry_index(rows)])]


def _join(
    schema: pa.Schema, names: _Names, part: tuple[pa.RecordBatch, pa.RecordBatch]
) -> pa.RecordBatch:
    columns = _Columns(names, *part)
    arrays = [columns[field.name].cast(field.type) for field in schema]
    return pa.RecordBatch.from_arrays(arrays, schema=schema)


class _Columns(dict[str, pa.Array]):
    """The columns of one batch, each worked out when it is first asked for."""

    def __init__(self, names: _Names, events: pa.RecordBatch, kinds: pa.RecordBatch) -> None:
        self._names, self._events, self._kinds = names, events, kinds

    def __missing__(self, name: str) -> pa.Array:
        return self.setdefault(name, self._work_out(name))

    def _work_out(self, name: str) -> pa.Array:
        events, kinds = self._events, self._kinds
        match name:
            case "start_ps" if kinds["num_occurrences"].null_count < len(kinds):
                return null_unless(self["num_occurrences"].is_null(), events[name])
            case "end_ps":
                return pc.add(self["start_ps"], events["duration_ps"])
            case "self_ps":
                return pc.subtract(events["duration_ps"], events["child_ps"])
            case "parent_id":
                parent = pc.subtract(events["event_id"], events["parent_distance"])
                return null_unless(events["depth"].cast(pa.bool_()), parent)
            case "offset_ps":
                offset = pc.subtract(events["start_ps"], self["base_ps"])
                return null_unless(self["has_offset"], offset)
            case "wall_ns":
                return pc.add(self["origin_ns"], _whole_ns(self["start_ps"]))
        if name in self._names.columns:
            values, index = self._names.columns[name]
            return pc.take(values, self[index], boundscheck=False)
        if name in events.schema.names:
            return events[name]
        return pc.take(kinds[name], events["kind_id"], boundscheck=False)


def _whole_ns(times_ps: pa.Array) -> pa.Array:
    """Rounded down; Arrow's division rounds toward zero."""
    thousand = array_of([1000], pa.int64())[0]
    whole = pc.divide(times_ps, thousand)
    rounded_up = pc.greater(pc.multiply(whole, thousand), times_ps)
    return pc.subtract(whole, rounded_up.cast(pa.int64()))
