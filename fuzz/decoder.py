"""Whatever protobuf accepts, the decoder reads the same; on anything else it fails cleanly."""

import gzip
import io
import struct
from collections import defaultdict
from concurrent.futures import Executor, Future
from contextlib import ExitStack
from unittest.mock import patch

import pyarrow as pa
from google.protobuf.message import DecodeError

from tests import builders as b
from tests import oracle
from xcol.decode import index, sort
from xcol.decode.arrays import batch_from_buffers
from xcol.decode.opening import open_decoder, skimming_first
from xcol.errors import TraceError
from xcol.sources.content import Content, SharedFile

MAX_BYTES = 1024
CLOCK_STATS = (b"device_offset_ps", b"device_duration_ps")


class SameThread(Executor):
    """Threads would make coverage vary from run to run."""

    def submit(self, function, /, *arguments):
        future = Future()
        future.set_result(function(*arguments))
        return future


class ListSorter(ExitStack):
    """Stands in for DuckDB's sort, which takes a hundred times as long to start as a run takes."""

    def __init__(self):
        super().__init__()
        self.batches = []

    def add(self, rows):
        self.batches.append(batch_from_buffers(sort.SCHEMA, *rows.event_columns()))

    def in_order(self):
        rows = pa.concat_batches(self.batches).sort_by(
            [("start_ps", "ascending"), ("duration_ps", "descending"), ("event_id", "ascending")]
        )
        for at in range(0, len(rows), index.BATCH_EVENTS):
            yield sort.rows_of(pa.concat_batches([rows.slice(at, index.BATCH_EVENTS)]))


def decode(data, with_stats=True):
    """The rows of each table, and the summary."""

    def attempt(skim):
        tables = defaultdict(list)
        decoder = open_decoder(content, SameThread(), 1, lambda: None, skim=skim)
        for output in decoder.tables(SameThread(), 1, with_stats):
            batch = output.build()
            batch.validate(full=True)
            tables[output.table] += batch.to_pylist()
        return tables, decoder.summary()

    # Tiny batches and windows, so that small inputs reach the code that joins them.
    with (
        patch.object(index, "BATCH_EVENTS", (1, 2, 3, 1000)[len(data) % 4]),
        patch.object(index, "BATCH_BYTES", (1 << 20, 24, 1 << 20)[len(data) % 3]),
        patch.object(index, "WINDOW_BYTES", (1, 13, 128, 512, 4096)[len(data) % 5]),
        patch.object(sort, "TimelineSorter", ListSorter),
        ExitStack() as files,
    ):
        content = Content(SharedFile(io.BytesIO(data)), files)
        return skimming_first(content, attempt)


def check(data):
    try:
        space = oracle.parse_leniently(data)
    except DecodeError:
        space = None
    try:
        tables, summary = decode(data)
    except TraceError as error:
        assert "\n" not in str(error)
        assert space is None or _may_refuse(space, str(error), data), error
        return
    if space is not None:
        expected = oracle.Expected(space)
        _compare(tables, summary, space, expected)
        _compare_events(decode(data, with_stats=False)[0], expected)


def _may_refuse(space, message, data):
    space.DiscardUnknownFields()
    if not space.ByteSize():
        return True
    has_device_clock = all(name in data for name in CLOCK_STATS)
    return "int64 picoseconds" in message and (
        has_device_clock or not oracle.Expected(space, with_nesting=False).fits_int64
    )


def _compare(tables, summary, space, expected):
    assert expected.fits_int64
    oracle.assert_same_rows("traces", [summary], expected.views["traces"])
    for view in ("planes", "lines", "event_metadata", "stat_metadata"):
        oracle.assert_same_rows(view, tables[view], expected.views[view])
    for row, plane in zip(tables["planes"], space.planes, strict=True):
        _assert_stats(row["stats"], plane.stats)
    numbers = {(row["event_id"], row["position"]): row["bits"] for row in tables["numbers"]}
    for row in tables["events"]:
        kind = tables["kinds"][row["kind_id"]]
        stats = [
            _stat(stat, numbers.pop((row["event_id"], position), None))
            for position, stat in enumerate(kind["stats"])
        ]
        _assert_stats(stats, expected.own_stats[row["event_id"]])
    assert not numbers
    _compare_events(tables, expected)


def _compare_events(tables, expected):
    events = []
    for row in tables["events"]:
        kind = tables["kinds"][row["kind_id"]]
        events.append(_event(row, kind, tables["lines"][kind["line_index"]]))
    wanted = [{name: row[name] for name in events[0]} for row in expected.views["events"]]
    oracle.assert_same_rows("events", events, wanted)


def _event(row, kind, line):
    return {
        **{name: row[name] for name in ("event_id", "duration_ps", "depth")},
        **{name: kind[name] for name in ("plane_index", "line_index", "metadata_id")},
        "num_occurrences": kind["num_occurrences"],
        "start_ps": row["start_ps"] if kind["num_occurrences"] is None else None,
        "offset_ps": row["start_ps"] - line["base_ps"] if kind["has_offset"] else None,
        "self_ps": row["duration_ps"] - row["child_ps"],
        "parent_id": row["event_id"] - row["parent_distance"] if row["parent_distance"] else None,
    }


def _stat(stored, bits):
    stat = dict(stored)
    assert stat.pop("varies") == (bits is not None)
    for name, code in (("int64_value", "<q"), ("uint64_value", "<Q"), ("double_value", "<d")):
        if bits is not None and stat[name] is not None:
            (stat[name],) = struct.unpack(code, struct.pack("<q", bits))
    return stat


def _assert_stats(found, parsed):
    wanted = list(map(oracle.stored_stat, parsed))
    assert repr(found) == repr(wanted), f"{found}, not {wanted}"


def seeds():
    spans = [(0, 100), (10, 70), (10, 70), (40, 100), (50, 50), (90, 120), (5, 8)]
    events = [b.event("e", *span) for span in spans]
    ops = [b.tpu_op("f", start, end, device=(2 * start, 2 * end)) for start, end in spans[:3]]
    values = b.event("a:B", 1, 2, {"tf_op": "t"}, i=-1, u=2**64 - 1, d=0.5, s="é", y=b"\xff")
    hlo = b.HloProto(hlo_module={"name": "m", "computations": [{"instructions": [{"name": "i"}]}]})
    stats = b.field(4, b.field(8, gzip.compress(b"z", mtime=0))) + b.field(4, b.field(7, 1))
    group = b"\x7b\x08\x01\x0d1234\x7c"
    odd_line = b.field(4, stats + group + b.field(5, 3)) + group
    entry = b.field(4, b.field(1, 1) + b.field(2, b.field(6, b"\x01\x02") + b.field(6, 3)))
    traces = [
        b.space(b.host(b.thread(*events))),
        b.space(b.host(b.thread(*events[:4], id=1), b.thread(*events[4:], id=1, timestamp_ns=1))),
        b.space(b.tpu(b.xla_ops(*ops))),
        b.space(b.gpu(b.stream(b.event("k", 0, 5), b.event("k", 1, 2)))),
        b.space(b.host(b.thread(values, values)), errors=["e"], warnings=["w"]),
        b.space(b.host(b.thread(*events[:2], timestamp_ns=17 * 10**17)), b.captured(17 * 10**17)),
        b.space(b.host(b.thread(*(b.event("e", 40 - at, 50) for at in range(40))))),
        b.space(b.host(b.thread(b.event("e", -(2**63), -2), b.event("e", 2**63 - 9, 2**63 - 1)))),
        b.space(b.tpu(b.xla_ops(b.tpu_op("f", 1, 0, device=(1, 2**63 - 1))))),
        b.space(b.host(b.thread(*(b.event("e", at, at + 3, n=at**3) for at in range(50))))),
        b.space(b.programs({"m(1)": hlo})),
        b.field(1, b.field(3, odd_line) + entry + entry) + group,
    ]
    # The length picks the sizes of batches and windows.
    return [trace + b.field(9, b"x" * extra) for trace in traces for extra in range(15)]
