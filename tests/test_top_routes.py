"""`top` is reached straight from the decoder, through the cache, and from what was kept earlier."""

import shutil

import pytest

import xcol
from tests.builders import (
    event,
    field,
    gpu,
    host,
    kernel,
    line,
    space,
    stream,
    thread,
    tpu,
    tpu_op,
    xla_ops,
)
from tests.conftest import TRAIN
from xcol.store.cache import Cache

SAMPLES = """
    amd-mi300-attention amd-mi300-conv cpu-tensorflow jax-cpu-base jax-cpu-riegeli jax-cpu-slow
    jax-cpu-two-hosts/rank0 jax-cpu-two-hosts/rank1 nvidia-v100 nvidia-windows tpu-v6e
"""
BY_EVENT = """
    SELECT name, count(*), sum(self_ps)
    FROM events SEMI JOIN (FROM lines WHERE NOT is_derived) USING (line_index)
    GROUP BY name ORDER BY 3 DESC, 1
"""
BY_OP = """
    SELECT op, count(*), sum(self_ps)
    FROM ops WHERE is_device_op GROUP BY op, program_id, module ORDER BY ALL
"""


@pytest.fixture(autouse=True)
def empty_cache(monkeypatch, tmp_path):
    monkeypatch.setenv("XCOL_CACHE_DIR", str(tmp_path / "cache"))


def check_routes(source, output, cli):
    streamed = xcol.top(source, by="event")
    assert Cache().sizes() == {}
    with xcol.convert(source, output) as dataset:
        assert (
            streamed.select("name, count, self_ps").fetchall() == dataset.sql(BY_EVENT).fetchall()
        )
        assert (
            dataset.top().select("name, count, self_ps").order("ALL").fetchall()
            == dataset.sql(BY_OP).fetchall()
        )
        by_op = dataset.top().fetchall()
    for route in (source, source, output):
        assert xcol.open(route).top(by="event").fetchall() == streamed.fetchall()
        assert xcol.top(route).fetchall() == by_op
        printed = cli("top", route, "--format", "json").json
        assert [tuple(row.values()) for row in printed] == by_op


def test_routes_agree(tmp_path, cli):
    check_routes(TRAIN, tmp_path / "data", cli)


@pytest.mark.parametrize("sample", SAMPLES.split())
def test_routes_agree_on_the_samples(samples, sample, tmp_path, cli):
    check_routes(samples / "traces" / sample, tmp_path / "data", cli)


def test_damage_found_while_streaming_gives_no_partial_total(save):
    bad_event = field(4, b"\x08\x80")
    path = save(
        "a.xplane.pb", space(host(thread(event("a", 0, 1)))) + field(1, field(3, bad_event))
    )
    with pytest.raises(xcol.XcolError, match=r"a\.xplane\.pb is damaged"):
        xcol.top(path, by="event")


def test_a_streamed_total_warns_of_dropped_events():
    trace = space(tpu(xla_ops(tpu_op("a", 0, 5), event("Trace Buffers Dropped", 5, 9))))
    with pytest.warns(xcol.XcolWarning, match="events_dropped"):
        xcol.top(trace, by="event")


def test_stored_rows_follow_the_dataset(tmp_path, save):
    for length in (5, 7):
        source = save("a.xplane.pb", space(tpu(xla_ops(tpu_op("a", 0, length)))))
        dataset = xcol.convert(source, tmp_path / "data", overwrite=True)
        assert dataset.top().select("self_ps").fetchall() == [(length,)]
    shutil.rmtree(tmp_path / "cache")
    assert xcol.top(tmp_path / "data").select("self_ps").fetchall() == [(7,)]


def test_merged_durations_may_add_up_to_more_than_an_int64():
    trace = space(host(thread(*(event("a", at, 2**62 - at) for at in range(9)))))
    assert xcol.top(trace, by="event").select("count, self_ps").fetchall() == [(9, 2**62)]


def test_derived_lines_are_left_out_but_may_tell_of_drops():
    derived = line("XLA Ops", event("b", 0, 9), event("Trace Buffers Dropped", 9, 12))
    trace = space(gpu(stream(kernel("a", 0, 5)), derived))
    with pytest.warns(xcol.XcolWarning, match="events_dropped"):
        assert xcol.top(trace, by="event").select("name").fetchall() == [("a",)]
