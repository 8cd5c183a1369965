"""An event that resembles an earlier one is matched against it, and must still be read exactly."""

import struct

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import xcol
from fuzz import decoder
from tests.builders import event, field, host, space, thread, varint
from xcol.decode import index

PADDED_ONE = b"\x81\x80\x00"
numbers = st.sampled_from([0, 1, 127, 128, 2**14, 2**49, 2**56, 2**63, -1])
values = st.one_of(
    st.builds(field, st.sampled_from([3, 4, 7]), numbers),
    st.sampled_from([0.0, 1.5, -1e300]).map(lambda value: b"\x11" + struct.pack("<d", value)),
    st.sampled_from([b"", b"a", b"b", b"eight by", b"eight byt", b"eight byz"]).map(
        lambda text: field(5, text)
    ),
    st.just(b"\x20" + PADDED_ONE),
)
stats = st.one_of(
    st.builds(
        lambda key, value: field(4, field(1, key) + value), st.sampled_from([1, 2**40]), values
    ),
    values.map(lambda value: field(4, value + field(1, 1))),
    values.map(lambda value: field(4, field(1, 1) + value + value)),
    values.map(lambda value: b"\x22" + bytes([0x82 + len(value), 0]) + field(1, 1) + value),
    st.just(field(3, 4)),
)


@settings(max_examples=150)
@given(st.lists(st.lists(stats, max_size=3), min_size=1, max_size=6), st.randoms())
def test_any_mix_of_like_events(shapes, rng):
    tails = [b"".join(rng.choice(shapes)) for _ in range(20)]
    line = b"".join(field(4, field(1, 1) + field(2, at) + tail) for at, tail in enumerate(tails))
    decoder.check(field(1, field(3, line)))


def test_a_number_of_every_length(query):
    wanted = [1 << bits for bits in range(63)] * 2
    trace = space(host(thread(*(event("e", 0, 0, a=n, s="x", b=-n) for n in wanted))))
    sql = "SELECT list(int_value ORDER BY event_id) FROM stats GROUP BY name ORDER BY name LIMIT 2"
    assert query(trace, sql) == [(wanted,), ([-n for n in wanted],)]


@pytest.mark.parametrize("damage", [b"\x80", b"\x80" * 10 + b"\x00", varint(1) + b"\x20"])
def test_a_damaged_number_does_not_fit(damage):
    good, bad = (field(4, field(4, b"\x08\x01\x20" + value)) for value in (b"\x01", damage))
    with pytest.raises(xcol.XcolError, match="is damaged"):
        xcol.open(field(1, field(3, good + bad + good)))


def test_ids_do_not_depend_on_threads_when_the_tables_start_afresh(monkeypatch, tmp_path):
    monkeypatch.setattr(index, "BATCH_EVENTS", 500)
    texts = [f"{at:03000}" if at % 2 else "often" for at in range(16_000)]
    trace = space(host(thread(*(event("e", at, at, s=text) for at, text in enumerate(texts)))))
    contents = []
    for threads in (1, 4):
        with xcol.convert(trace, tmp_path / f"{threads}", threads=threads) as dataset:
            assert dataset.sql(
                "SELECT list(str_value ORDER BY event_id) FROM stats"
            ).fetchall() == [(texts,)]
            assert len(dataset.sql("FROM _kinds WHERE stats[1].str_value = 'often'")) > 1
            contents.append(dataset.sql("SELECT kind_id FROM _events ORDER BY event_id").fetchall())
    assert contents[0] == contents[1]
