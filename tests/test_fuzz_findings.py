"""The fuzzing harnesses, on their seeds and on inputs that once went wrong."""

import pyarrow as pa
import pytest

import xcol
from fuzz import decoder, riegeli
from tests import riegeli_writer as writer
from tests.builders import field, space, tpu, tpu_op, varint, xla_ops
from xcol.decode.lines import Lines


@pytest.mark.parametrize("harness", [decoder, riegeli], ids=["decoder", "riegeli"])
def test_each_harness_passes_its_seeds(harness):
    for seed in harness.seeds():
        harness.check(seed)


def test_the_harness_notices_a_wrong_reading(monkeypatch):
    monkeypatch.setattr(Lines, "_bases_ps", lambda _: [1])
    with pytest.raises(AssertionError, match="events"):
        decoder.check(decoder.seeds()[0])


def test_snappy_that_fills_less_than_its_stated_size():
    sizes = varint(1) + pa.compress(varint(42), "snappy", asbytes=True)
    values = varint(42) + pa.compress(field(1, b""), "snappy", asbytes=True)
    file = writer.riegeli(writer.chunk("r", b"s" + varint(len(sizes)) + sizes + values, 1, 42))
    with pytest.raises(xcol.XcolError, match="a buffer is not as long as stated"):
        xcol.read_batches(file)


def test_two_clocks_whose_difference_just_overflows():
    with pytest.raises(xcol.XcolError, match="int64 picoseconds"):
        xcol.open(space(tpu(xla_ops(tpu_op("f", 1, 0, device=(0, 2**63 - 1))))))


def test_a_map_entry_with_an_unknown_field_is_kept(query):
    trace = field(1, field(4, field(1, 1) + field(9, 0) + field(2, field(2, b"kept"))))
    assert query(trace, "SELECT name FROM event_metadata") == [("kept",)]
