import gzip
import subprocess
import sys
import threading

import duckdb
import pytest
from hypothesis import given, settings

import xcol
from tests.builders import XSpace, captured, event, field, host, space, thread
from tests.conftest import TRAIN
from tests.test_exact import SAMPLES, sample_file, spaces
from tests.test_nesting import batches_of
from xcol import event_columns
from xcol.event_columns import SCHEMA

LONG = space(host(thread(event("all", 0, 1000), *(event("e", at, at + 1) for at in range(200)))))


def assert_equals_view(source, columns=None):
    found = xcol.read_batches(source, columns).read_all().sort_by("event_id")
    found.validate(full=True)
    with xcol.open(source) as dataset:
        every = "* EXCLUDE (trace, run, host)"
        query = f"SELECT {', '.join(columns or [every])} FROM events ORDER BY event_id"
        wanted = dataset.sql(query).to_arrow_table()
    assert found.schema == wanted.schema
    assert found.equals(wanted)


def awkward():
    """Both clocks, an aggregate, a missing name, no offset and a time before the origin."""
    early = thread(event("a", -1500, 100), event("b", 0, 50), timestamp_ns=17 * 10**17)
    message = XSpace.FromString(space(host(early, thread(event("c", 7, 9), timestamp_ns=3))))
    message.planes[0].lines[0].events.add(metadata_id=1, num_occurrences=4, duration_ps=9)
    message.planes[0].lines[0].events.add(metadata_id=99)
    return message.SerializeToString()


@pytest.mark.parametrize("name", SAMPLES)
def test_samples_equal_the_view(samples, name):
    assert_equals_view(sample_file(samples, name))


def test_own_capture_equals_the_view():
    assert_equals_view(TRAIN)


@settings(max_examples=15)
@given(spaces)
def test_any_trace_equals_the_view(message):
    with batches_of(2):
        assert_equals_view(message.SerializeToString())


@pytest.mark.parametrize("capture", [b"", space(captured(17 * 10**17 - 5))], ids=["mixed", "based"])
def test_each_column_alone_equals_the_view(capture):
    with xcol.open(awkward() + capture) as dataset:
        wanted = dataset.sql("FROM events ORDER BY event_id").to_arrow_table()
    for name in SCHEMA.names:
        found = xcol.read_batches(awkward() + capture, name).read_all()
        assert found.equals(wanted.select([name])), name


def test_columns_come_in_the_order_asked_for():
    assert_equals_view(gzip.compress(LONG), ["self_ps", "name", "event_id"])


def test_long_names_make_shorter_batches(monkeypatch):
    monkeypatch.setattr(event_columns, "BATCH_TEXT_BYTES", 3)
    assert [len(batch) for batch in xcol.read_batches(awkward(), ["name"])] == [3, 2]
    assert_equals_view(awkward())


def test_a_trace_without_events_has_the_schema_and_no_rows():
    table = xcol.read_batches(space(host(thread()))).read_all()
    assert (len(table), table.schema) == (0, SCHEMA)


def test_duckdb_reads_it():
    reader = xcol.read_batches(LONG, ["name", "self_ps"])
    totals = duckdb.connect().from_arrow(reader).aggregate("name, sum(self_ps)").order("name")
    assert totals.fetchall() == [("all", 800), ("e", 200)]


def test_nothing_is_written(save, tmp_path, monkeypatch):
    monkeypatch.setenv("XCOL_CACHE_DIR", str(tmp_path / "cache"))
    path = save("host.xplane.pb", LONG)
    assert len(xcol.read_batches(path).read_all()) == 201
    assert list(tmp_path.iterdir()) == [path]


def test_dropping_it_early_stops_its_threads():
    before = set(threading.enumerate())
    with batches_of(4), xcol.read_batches(LONG, threads=2) as reader:
        assert len(reader.read_next_batch()) < 201
        assert set(threading.enumerate()) - before
    del reader
    assert not set(threading.enumerate()) - before


def test_it_leaves_pandas_alone_and_may_be_open_at_exit(save):
    path = save("host.xplane.pb", awkward().replace(b"python", b"pyth\xffn") + LONG)
    script = (
        "import sys, xcol, xcol.decode.index; xcol.decode.index.BATCH_EVENTS = 4;"
        "left_open = xcol.read_batches(sys.argv[1]); xcol.read_batches(sys.argv[1]).read_all();"
        "assert 'pandas' not in sys.modules"
    )
    done = subprocess.run([sys.executable, "-c", script, path], capture_output=True, timeout=120)
    assert (done.returncode, done.stderr) == (0, b"")


@pytest.mark.parametrize(
    ("source", "options", "message"),
    [
        (LONG, {"columns": ["name", "nme"]}, "there is no column 'nme'. Choose from: event_id"),
        (LONG, {"columns": []}, "no column was asked for"),
        (LONG, {"threads": 0}, "threads is 0"),
        (b"", {}, "is empty"),
        (LONG[:-5], {}, "is truncated"),
        ("missing.xplane.pb", {}, "missing.xplane.pb"),
    ],
    ids=["column", "no column", "threads", "empty", "truncated", "missing"],
)
def test_bad_requests_fail_at_the_call(source, options, message):
    with pytest.raises(xcol.XcolError, match=message):
        xcol.read_batches(source, **options)


def test_several_traces_are_refused(save, tmp_path):
    save("a.xplane.pb", LONG)
    save("b.xplane.pb", LONG)
    with pytest.raises(xcol.XcolError, match="2 traces were found"):
        xcol.read_batches(tmp_path)


def test_damage_further_on_fails_as_it_is_reached(save):
    path = save("host.xplane.pb", LONG + field(1, field(3, field(4, b"\x08"))))
    with batches_of(4):
        reader = xcol.read_batches(path, threads=1)
        with pytest.raises(xcol.XcolError, match=r"host\.xplane\.pb is damaged"):
            reader.read_all()


def test_the_columns_are_read_once():
    assert xcol.read_batches(LONG, iter(["name"])).read_all().column_names == ["name"]
