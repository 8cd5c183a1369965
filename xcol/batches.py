"""Events straight from a trace as Arrow batches, with nothing written."""

from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from functools import partial
from itertools import chain, count

import pyarrow as pa
import pyarrow.compute as pc

from xcol.decode.index import index_trace
from xcol.decode.messages import array_of, schema_of
from xcol.decode.threads import map_ahead, thread_count
from xcol.decode.trace import EPOCH_NS, Output, TraceDecoder
from xcol.errors import XcolError, naming
from xcol.sources.content import open_content
from xcol.sources.discover import Source, TraceFile, discover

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
        "wall_ns": pa.int64(),
    }
)
NESTING_COLUMNS = {"self_ps", "depth", "parent_id"}


def read_batches(
    source: Source, columns: Sequence[str] | None = None, *, threads: int | None = None
) -> pa.RecordBatchReader:
    """The events of one trace, a timeline at a time.

    Rows are in file order, except that with `self_ps`, `depth` or `parent_id` among the columns a
    long timeline may come in nesting order, and an event that outlasts its batch comes in a later one.
    """
    names = (
        [columns]
        if isinstance(columns, str)
        else list(SCHEMA.names if columns is None else columns)
    )
    if not names or (unknown := set(names) - set(SCHEMA.names)):
        problem = f"there is no column {min(unknown)!r}" if names else "no column was asked for"
        raise XcolError(f"{problem}. Choose from: {', '.join(SCHEMA.names)}.")
    traces, problems = discover([source])
    if problems:
        raise XcolError("\n".join(problems))
    if len(traces) > 1:
        raise XcolError(
            f"{len(traces)} traces were found, and read_batches reads one, such as {traces[0].label}."
        )
    schema = pa.schema([SCHEMA.field(name) for name in names])
    batches = _batches(traces[0], schema, thread_count(threads))
    first = next(batches, None)  # so that a bad file fails here, and not on first use
    return pa.RecordBatchReader.from_batches(
        schema, [] if first is None else chain([first], batches)
    )


def _batches(trace: TraceFile, schema: pa.Schema, threads: int) -> Iterator[pa.RecordBatch]:
    with naming(trace.label), open_content(trace) as content, ThreadPoolExecutor(threads) as pool:
        decoder = TraceDecoder(content, index_trace(content, pool))
        nest = not NESTING_COLUMNS.isdisjoint(schema.names)
        with closing(decoder.tables(pool, threads, with_stats=False, nest=nest)) as outputs:
            joined = map_ahead(pool, partial(_join, schema), _with_kinds(decoder, outputs), threads)
            with closing(joined):
                yield from filter(len, joined)


def _with_kinds(
    decoder: TraceDecoder, outputs: Iterator[Output]
) -> Iterator[tuple[pa.RecordBatch, pa.RecordBatch]]:
    """Each batch of events, with a table whose row number is the kind id."""
    held: dict[str, list[pa.RecordBatch]] = {"planes": [], "lines": [], "event_metadata": []}
    places: dict[tuple[int, int], int] = {}
    kinds = None
    for output in outputs:
        batch = output.build()
        if output.table in held:
            held[output.table].append(
                batch.drop_columns(
                    [name for name in ("stats", "metadata") if name in batch.schema.names]
                )
            )
            if output.table == "event_metadata":
                places.update(zip(_metadata_keys(batch), count(len(places)), strict=False))
        elif output.table == "kinds" and len(batch):
            if kinds is None:
                held["event_metadata"] = [
                    pa.concat_batches(held["event_metadata"] or [_no_entries()])
                ]
            planes, lines, entries = (batches[0] for batches in held.values())
            new = _describe(batch, decoder, planes, lines, entries, places)
            kinds = new if kinds is None else pa.concat_batches([kinds, new])
        elif output.table == "events" and kinds is not None:
            yield batch, kinds


def _metadata_keys(batch: pa.RecordBatch) -> Iterator[tuple[int, int]]:
    return zip(batch["plane_index"].to_pylist(), batch["metadata_id"].to_pylist(), strict=True)


def _no_entries() -> pa.RecordBatch:
    return pa.RecordBatch.from_pylist([], schema_of("EventMetadata"))


def _describe(
    kinds: pa.RecordBatch,
    decoder: TraceDecoder,
    planes: pa.RecordBatch,
    lines: pa.RecordBatch,
    entries: pa.RecordBatch,
    places: dict[tuple[int, int], int],
) -> pa.RecordBatch:
    found = [places.get(key, -1) for key in _metadata_keys(kinds)]
    place = _null_unless(
        array_of(found, pa.int64()), array_of((at >= 0 for at in found), pa.bool_())
    )
    line = lines.take(kinds["line_index"])
    stamps = line["timestamp_ns"].to_pylist()
    origin = decoder.start_time_ns
    has_wall_clock = (
        origin is not None and (stamp >= EPOCH_NS or not decoder.mixed_clocks) for stamp in stamps
    )
    columns = {
        name: kinds[name]
        for name in ("plane_index", "line_index", "metadata_id", "num_occurrences")
    }
    return pa.record_batch(
        columns
        | {
            "plane": planes["name"].take(kinds["plane_index"]),
            "line": line["name"],
            "line_id": line["id"],
            "name": entries["name"].take(place),
            "display_name": entries["display_name"].take(place),
            "origin_ns": _null_unless(
                array_of([origin or 0] * len(stamps), pa.int64()),
                array_of(has_wall_clock, pa.bool_()),
            ),
        }
    )


def _null_unless(values: pa.Array, valid: pa.BooleanArray) -> pa.Array:
    return pa.Array.from_buffers(
        values.type, len(values), [valid.buffers()[1], values.buffers()[1]]
    )


def _join(schema: pa.Schema, parts: tuple[pa.RecordBatch, pa.RecordBatch]) -> pa.RecordBatch:
    events, kinds = parts

    def of_kind(values: pa.Array) -> pa.Array:
        return pc.take(values, events["kind_id"], boundscheck=False)

    def column(name: str) -> pa.Array:
        match name:
            case "start_ps" if kinds["num_occurrences"].null_count < len(kinds):
                return _null_unless(events[name], of_kind(kinds["num_occurrences"].is_null()))
            case "end_ps":
                return pc.add(column("start_ps"), events["duration_ps"])
            case "self_ps":
                return pc.subtract(events["duration_ps"], events["child_ps"])
            case "parent_id":
                parent = pc.subtract(events["event_id"], events["parent_distance"])
                return _null_unless(parent, events["depth"].cast(pa.bool_()))
            case "wall_ns":
                thousand = array_of([1000], pa.int64())[0]
                whole = pc.round_to_multiple(column("start_ps"), thousand, round_mode="down")
                return pc.add(of_kind(kinds["origin_ns"]), pc.divide(whole, thousand))
        return events[name] if name in events.schema.names else of_kind(kinds[name])

    return pa.record_batch([column(field.name).cast(field.type) for field in schema], schema=schema)
