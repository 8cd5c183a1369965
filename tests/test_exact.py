"""Every field in the views equals what protobuf's parser reads."""

import gzip
import struct

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import xcol
from tests import oracle
from tests.builders import XSpace, captured, event, field, host, space, thread, varint
from tests.conftest import TRAIN
from tests.test_nesting import batches_of
from xcol.decode import index
from xcol.sources.content import open_content
from xcol.sources.discover import discover

# Events, stats on events, and the sum of durations.
SAMPLES = {
    "tpu-v6e": (26_723, 37_200, 1_889_540_529_928_898),
    "nvidia-v100": (23_128, 99_955, 569_974_059_000),
    "nvidia-windows": (1_047, 4_296, 1_276_815_821_000),
    "amd-mi300-conv": (6_024, 8_565, 30_821_254_468_000),
    "amd-mi300-attention": (4_380, 5_277, 139_178_328_000),
    "cpu-tensorflow": (39_507, 109_738, 53_842_214_500_000),
    "jax-cpu-base": (2_740, 7_704, 155_699_815_000),
    "jax-cpu-riegeli": (2_779,),
    "jax-cpu-slow": (),
    "jax-cpu-two-hosts/rank0": (),
    "jax-cpu-two-hosts/rank1": (),
}
EPOCH = 17 * 10**17


def sample_file(samples, name):
    (path,) = (samples / "traces" / name).rglob("*.xplane.*")
    return path


def parsed_records(path):
    with open_content(discover([path])[0][0]) as content:
        return [XSpace.FromString(bytes(content.plain.read(*span))) for span in content.records]


def assert_exact(trace):
    with xcol.open(trace) as dataset:
        oracle.assert_views(dataset, oracle.Expected(XSpace.FromString(trace)))


@pytest.mark.parametrize("name", SAMPLES)
def test_samples(samples, name):
    path = sample_file(samples, name)
    records = parsed_records(path)
    assert len(records) == (3 if "riegeli" in name else 1)
    with xcol.open(path) as dataset:
        oracle.assert_views(dataset, oracle.Expected(*records))
        counts = dataset.sql(
            "SELECT count(*), (SELECT count(*) FROM stats WHERE origin = 'event'), sum(duration_ps)"
            " FROM events"
        ).fetchall()[0]
    assert counts[: len(SAMPLES[name])] == SAMPLES[name]


def test_own_capture():
    assert_exact(TRAIN.read_bytes())


def optional(**fields):
    return st.fixed_dictionaries({}, optional=fields)


def merged(*parts):
    return st.tuples(*parts).map(lambda rows: {k: v for row in rows for k, v in row.items()})


def one_of(**fields):
    return st.one_of(st.just({}), *(st.fixed_dictionaries({k: v}) for k, v in fields.items()))


int64 = st.integers(-(2**63), 2**63 - 1)
ids = st.sampled_from([0, 1, 2, 300, -1, -(2**63), 2**63 - 1])
times = st.integers(-5, 50) | st.integers(-(2**60), 2**60)
texts = st.text(max_size=10)
stats = st.lists(
    merged(
        optional(metadata_id=ids),
        one_of(
            double_value=st.floats(),
            uint64_value=st.integers(0, 2**64 - 1),
            int64_value=int64,
            str_value=texts,
            bytes_value=st.binary(max_size=10),
            ref_value=ids.map(lambda key: key % 2**64),
            compressed_str_value=texts.map(lambda text: gzip.compress(text.encode(), mtime=0)),
        ),
    ),
    max_size=4,
)
events = merged(
    optional(metadata_id=ids, duration_ps=times, stats=stats),
    one_of(offset_ps=times, num_occurrences=int64),
)
lines = merged(
    st.fixed_dictionaries({"events": st.lists(events, min_size=1, max_size=6) | st.just([])}),
    optional(id=ids, name=texts, duration_ps=int64, display_id=int64, display_name=texts),
    optional(timestamp_ns=st.integers(-9, 10**9) | st.integers(EPOCH, EPOCH + 10**9)),
)
event_entries = optional(
    id=ids,
    name=texts,
    metadata=st.binary(max_size=5),
    display_name=texts,
    stats=stats,
    child_id=st.lists(int64, max_size=3),
)
# One that stays in its kind, one that varies, and one that makes an op.
stat_names = texts | st.sampled_from(["program_id", "correlation_id", "hlo_op"])
planes = st.fixed_dictionaries(
    {
        "id": ids,
        "name": texts | st.sampled_from(["/host:CPU", "/device:GPU:0"]),
        "lines": st.lists(lines, min_size=1, max_size=3),
        "event_metadata": st.dictionaries(ids, event_entries),
        "stat_metadata": st.dictionaries(ids, optional(id=ids, name=stat_names, description=texts)),
        "stats": stats,
    }
)
notes = st.lists(texts, max_size=2)
spaces = st.builds(
    XSpace,
    planes=st.lists(planes, min_size=1, max_size=3),
    errors=notes,
    warnings=notes,
    hostnames=notes,
)


@settings(max_examples=25)
@given(spaces)
def test_any_trace(message):
    with batches_of(3):
        assert_exact(message.SerializeToString())


def tag(number, wire_type):
    return varint(number << 3 | wire_type)


def padded(value, size):
    return bytes(value >> 7 * at & 0x7F | 0x80 * (at < size - 1) for at in range(size))


def double(number, value):
    return tag(number, 1) + struct.pack("<d", value)


def group(number, content):
    return tag(number, 3) + content + tag(number, 4)


UNKNOWN = (
    field(20, 2**64 - 1)
    + field(2**29 - 1, b"\xff\x0a")
    + double(21, 1.0)
    + tag(22, 5)
    + b"1234"
    + group(23, field(1, b"x") + group(4, field(4, 1)) + field(3, b"\xff"))
)


def oddly(message, rng):
    """The bytes of a message as no writer would give them, which parse to the same."""
    queues = []
    for descriptor, value in message.ListFields():
        number = descriptor.number
        if descriptor.message_type and descriptor.message_type.GetOptions().map_entry:
            items = [
                field(number, rng.choice([key + entry, entry + key]))
                for key, entry in ((field(1, k), field(2, oddly(v, rng))) for k, v in value.items())
            ]
        else:
            values = value if descriptor.is_repeated else [value]
            items = [_odd_field(number, item, rng) for item in values]
        queues.append(items)
    # No field of the schema is a fixed32 or a group.
    queues += [[UNKNOWN], [tag(rng.randint(1, 6), 5) + b"1234"], [group(rng.randint(1, 6), b"")]]
    turns = [queue for queue in queues for _ in queue]
    rng.shuffle(turns)
    return b"".join(queue.pop(0) for queue in turns)


def _odd_field(number, value, rng):
    if isinstance(value, float):
        return padded(number << 3 | 1, rng.randint(1, 5)) + struct.pack("<d", value)
    if isinstance(value, int):
        size = rng.randint(len(varint(value)), 10)
        return padded(number << 3, rng.randint(1, 5)) + padded(value % 2**64, size)
    if isinstance(value, str):
        value = value.encode()
    elif not isinstance(value, bytes):
        value = oddly(value, rng)
    return (
        padded(number << 3 | 2, rng.randint(1, 5)) + padded(len(value), rng.randint(3, 5)) + value
    )


@settings(max_examples=15)
@given(spaces, st.randoms(use_true_random=True))
def test_any_order_padding_and_unknown_fields(message, rng):
    with batches_of(3):
        assert_exact(oddly(message, rng))


def entry(number, key, *values):
    return field(number, field(1, key) + b"".join(field(2, value) for value in values))


def with_events(*contents):
    return field(3, b"".join(field(4, content) for content in contents))


def stat(*parts):
    return field(4, field(1, 1) + b"".join(parts))


# Each is the content of a plane.
ODDITIES = {
    "repeated scalars": field(1, 5)
    + field(2, b"long name")
    + field(2, b"p")
    + field(1, 0)
    + field(3, field(3, 9) + field(4, field(1, 1) + field(3, 7) + field(1, 2) + field(3, 0)))
    + field(3, field(3, 9) + field(4, field(2, 1) + field(2, 4)) + field(3, 2)),
    "oneof overrides": with_events(
        field(2, 9) + field(5, 3),
        field(5, 3) + field(2, 9),
        field(5, 0),
        stat(field(5, b"text"), field(4, -1)) + stat(field(3, 8), field(6, b"")),
        stat(field(7, 1), double(2, -0.0)) + stat(field(8, gzip.compress(b"z")), field(5, b"s")),
    )
    + field(6, field(5, b"text") + field(6, b"b") + field(3, 1))
    + field(6, field(3, 1) + field(5, b"long text") + field(5, b"t")),
    "wrong wire types": field(1, b"x")
    + field(2, 7)
    + field(3, 7)
    + field(4, 7)
    + field(3, field(4, 1) + field(3, b"x") + field(4, field(2, 3) + field(5, b"x") + field(4, 1)))
    + with_events(stat(field(4, 6), field(2, 1), field(5, 1), double(3, 1.0))),
    "duplicate map keys": entry(4, 1, field(2, b"old") + field(4, b"gone"))
    + entry(5, 1, field(2, b"program_id"))
    + with_events(field(1, 1) + stat(field(4, 3)))
    + entry(4, 1, field(2, b"older"))
    + entry(4, 2, field(2, b"other"))
    + entry(4, 1, field(2, b"new"))
    + entry(5, 1, field(2, b"new")),
    "split map values": entry(
        4, 1, field(2, b"a") + field(5, field(4, 1)), field(4, b"b") + field(5, field(4, 2))
    )
    + field(4, b"")
    + field(5, field(2, field(2, b"no key")))
    + field(5, field(1, 3) + field(1, 1))
    + with_events(field(1, 1), stat()),
    "packed and unpacked child_id": entry(
        4, 1, field(6, 4) + field(6, varint(-1) + varint(300)) + field(6, b"") + field(6, 0)
    ),
    "compressed_str_value": with_events(
        stat(field(8, gzip.compress("é".encode() * 999))),
        stat(field(8, gzip.compress(b"two ") + gzip.compress(b"members"))),
        stat(field(8, b"no gzip")) + stat(field(8, gzip.compress(b"cut off")[:-3])),
    )
    + field(6, field(8, gzip.compress(b"plane"))),
    "bits past the 64th": with_events(tag(3, 0) + b"\x81" + b"\x80" * 8 + b"\x7e"),
}


@pytest.mark.parametrize("name", ODDITIES)
def test_wire_oddities(name):
    assert_exact(field(1, ODDITIES[name]))


def test_dictionaries_and_lines_longer_than_a_batch(monkeypatch):
    monkeypatch.setattr(index, "BATCH_BYTES", 40)
    assert_exact(field(1, b"".join(ODDITIES.values())))


@pytest.mark.parametrize("size", [1, 7, 33])
def test_a_window_may_end_anywhere(monkeypatch, size):
    monkeypatch.setattr(index, "WINDOW_BYTES", size)
    assert_exact(field(1, b"".join(ODDITIES.values())))


def test_fields_longer_than_the_window_of_the_first_pass():
    long = b"x" * 700_000
    skipped = group(30, field(1, long))
    line = field(4, stat(field(5, long))) + skipped + field(2, long) + field(4, field(1, 1))
    assert_exact(skipped + field(1, field(3, line) + entry(4, 1, field(2, long))))


def test_extreme_values_and_a_repeated_stat():
    message = XSpace.FromString(space(host(thread(event("e", 0, 1, _src="a"), id=-(2**63)))))
    stats = message.planes[0].lines[0].events[0].stats
    stats.add(metadata_id=1, str_value="b")
    stats.add(metadata_id=1, uint64_value=2**64 - 1)
    stats.add(metadata_id=1, int64_value=-(2**63))
    for value in ("nan", "-inf", "-0.0", "5e-324"):
        stats.add(metadata_id=1, double_value=float(value))
    assert_exact(message.SerializeToString())


def test_an_epoch_line_is_rebased_on_the_capture(query):
    lines = thread(event("a", -7, 3), timestamp_ns=EPOCH + 5), thread(event("b", 2500, 2600))
    trace = space(host(*lines), captured(EPOCH))
    rows = query(trace, "SELECT start_ps, wall_ns FROM events ORDER BY event_id")
    assert rows == [(4993, EPOCH + 4), (2500, EPOCH + 2)]
    assert query(trace, "FROM health") == []


@pytest.mark.parametrize(
    ("sql", "expected"),
    [
        ("SELECT line_id FROM events", {-(2**62) - 1}),
        ("SELECT int_value FROM stats", {2**62 + 1, None}),
        ("SELECT uint_value FROM stats", {2**62 + 1, 2**64 - 1, None}),
        ("SELECT wall_ns FROM events", {EPOCH + 1}),
    ],
)
def test_wide_integers_are_exact_in_pandas(sql, expected):
    pandas = pytest.importorskip("pandas")
    wide = event("e", 0, 1, a=2**62 + 1, b=2**64 - 1, c="text")
    with xcol.open(space(host(thread(wide, id=-(2**62) - 1)), captured(EPOCH + 1))) as dataset:
        values = dataset.sql(sql).df().iloc[:, 0]
    assert {None if pandas.isna(value) else int(value) for value in values} == expected
