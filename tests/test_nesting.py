"""Parents, depths and self times against the definition, however events fall into batches."""

import random
import tempfile
from unittest.mock import patch

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import xcol
from tests import oracle
from tests.builders import XSpace, cpu_op, event, host, space, thread, tpu, tpu_op, xla_ops
from xcol.decode import index, sort

NESTING = "SELECT parent_id, depth, self_ps FROM events ORDER BY event_id"


def batches_of(events):
    return patch.object(index, "BATCH_EVENTS", events)


def test_overlapping_events_are_not_parent_and_child(query):
    trace = space(host(thread(event("a", 0, 100), event("b", 10, 110))))
    assert query(trace, NESTING) == [(None, 0, 100), (None, 0, 100)]


def test_overlapping_children_count_once(query):
    trace = space(host(thread(event("p", 0, 100), event("a", 10, 70), event("b", 40, 100))))
    assert query(trace, NESTING) == [(None, 0, 10), (0, 1, 60), (0, 1, 60)]


def test_of_equal_spans_the_earlier_is_the_outer(query):
    trace = space(host(thread(event("i", 5), event("a", 5, 9), event("b", 5, 9))))
    assert query(trace, NESTING) == [(2, 2, 0), (None, 0, 0), (1, 1, 4)]


def test_lines_with_one_id_are_one_timeline_in_any_order(query):
    late = thread(event("c", 500, 600), event("b", 0, 1000), id=7, timestamp_ns=1)
    trace = space(host(late, thread(event("x", 0, 9000)), thread(event("a", 0, 5000), id=7)))
    assert query(trace, NESTING) == [(1, 2, 100), (3, 1, 900), (None, 0, 9000), (None, 0, 4000)]


def test_planes_do_not_share_timelines(query):
    trace = space(host(thread(event("a", 0, 9))), host(thread(event("b", 1, 2))))
    assert query(trace, NESTING) == [(None, 0, 9), (None, 0, 1)]


# Few distinct times, so that ties are common. A start of None makes an aggregate.
timed = st.tuples(st.integers(-1, 12), st.integers(-1, 12))
line_events = st.lists(timed | timed | st.tuples(st.none(), st.integers(0, 9)), max_size=25)
lines = st.tuples(st.integers(1, 2), st.integers(0, 2), line_events, st.booleans())


def host_trace(described):
    message = XSpace()
    plane = message.planes.add(name="/host:CPU")
    for line_id, timestamp_ns, events, in_order in described:
        line = plane.lines.add(id=line_id, timestamp_ns=timestamp_ns)
        for start, duration in sorted(events, key=lambda e: e[0] or 0) if in_order else events:
            when = {"num_occurrences": 2} if start is None else {"offset_ps": 500 * start}
            line.events.add(duration_ps=500 * duration, **when)
    return message


@settings(max_examples=150)
@given(st.lists(lines, max_size=3), st.sampled_from([1, 2, 3, 8, 1000]))
def test_any_timeline_nests_as_defined(described, batch_events):
    message = host_trace(described)
    with batches_of(batch_events):
        found = xcol.read_batches(message.SerializeToString()).read_all().to_pylist()
    oracle.assert_same_rows("events", found, oracle.Expected(message).views["events"])


def random_spans(seed, in_order, count=300):
    """Deep, with ties and partial overlaps."""
    rng = random.Random(seed)
    starts = [rng.randrange(count // 2) for _ in range(count)]
    lengths = (0, 1, 2, 3, 5, 20, count)
    return [(at, at + rng.choice(lengths)) for at in (sorted(starts) if in_order else starts)]


def self_times(spans):
    nested = oracle.nest(
        [oracle.Span(at, start, end - start) for at, (start, end) in spans.items()]
    )
    return [(at, self_ps) for at, (_, _, self_ps) in nested.items()]


@pytest.mark.parametrize("in_order", [True, False])
@pytest.mark.parametrize("batch_events", [1, 7, 1000])
def test_only_ops_are_children_of_ops(batch_events, in_order):
    spans = dict(enumerate(random_spans(batch_events, in_order)))
    ops = {at: span for at, span in spans.items() if at % 3}
    trace = space(
        host(thread(*((cpu_op if at in ops else event)("e", *spans[at]) for at in spans)))
    )
    with batches_of(batch_events), xcol.open(trace) as dataset:
        found = dataset.sql("SELECT event_id, self_ps FROM ops ORDER BY ALL").fetchall()
        assert found == self_times(ops)
        oracle.assert_views(dataset, oracle.Expected(XSpace.FromString(trace)), ["events"])


@pytest.mark.parametrize("in_order", [True, False])
@pytest.mark.parametrize("batch_events", [1, 7, 1000])
def test_tpu_ops_nest_on_the_device_clock(batch_events, in_order):
    spans = random_spans(batch_events, in_order)
    device = {at: (3 * start + 999, 3 * end + 999) for at, (start, end) in enumerate(spans)}
    trace = space(tpu(xla_ops(*(tpu_op("f", *spans[at], device=device[at]) for at in device))))
    with batches_of(batch_events), xcol.open(trace) as dataset:
        found = dataset.sql("SELECT event_id, self_ps FROM ops ORDER BY ALL").fetchall()
    assert found == self_times(device)


@pytest.mark.parametrize("name", ["it's [1] *?", 'a=b é "{x}" %41', "back\\slash [x]"])
def test_the_sort_works_in_any_temporary_folder(tmp_path, monkeypatch, name):
    (tmp_path / name).mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / name))
    trace = space(host(thread(*(event("e", *span) for span in random_spans(0, False, 50)))))
    with batches_of(4), patch.object(sort, "rows_of", wraps=sort.rows_of) as sorted_batches:
        found = xcol.read_batches(trace).read_all().to_pylist()
    assert sorted_batches.called
    wanted = oracle.Expected(XSpace.FromString(trace)).views["events"]
    oracle.assert_same_rows("events", found, wanted)
    assert not list((tmp_path / name).iterdir())


def test_files_are_the_same_for_any_number_of_threads(cli, save, tmp_path):
    def line(seed, in_order):
        spans = enumerate(random_spans(seed, in_order))
        return thread(*(cpu_op(f"e{at % 9}", *span, n=at, s=f"{at % 50}") for at, span in spans))

    path = save("host.xplane.pb", space(host(line(1, True), line(2, False), line(3, True))))
    contents = []
    for threads in (1, 2, 7):
        output = tmp_path / f"{threads}.xcol"
        with batches_of(16):
            assert cli("convert", path, "-o", output, "--threads", threads).status == 0
        contents.append([file.read_bytes() for file in sorted(output.rglob("*.parquet"))])
    assert len(contents[0]) >= 7
    assert contents[0] == contents[1] == contents[2]
