"""Traces in gzip and in Riegeli."""

import gzip
import random

import pyarrow as pa
import pytest

import xcol
from tests import oracle
from tests.builders import XSpace, event, field, gpu, host, kernel, space, stream, thread, varint
from tests.riegeli_writer import BLOCK, CODECS, chunk, padding, records, riegeli
from tests.test_exact import sample_file
from xcol.decode._native import highway_hash

FIRST = space(host(thread(event("a", 0, 9000), event("b", 10, 20, n=1), id=5)), errors=["e"])
SECOND = space(host(thread(event("c", 0, 50, s="x"), id=5, timestamp_ns=2)), errors=["e"])
DEVICE = space(gpu(stream(kernel("gemm", 0, 10))))
# No codec can shrink it, so it spans blocks.
LONG = space(host(thread(event("long", 30, 40, noise=random.Random(0).randbytes(150_000)))))


def names(file):
    return sorted(xcol.read_batches(file, "name").read_all()["name"].to_pylist())


def assert_holds(file, *contents):
    with xcol.open(file) as dataset:
        oracle.assert_views(dataset, oracle.Expected(*map(XSpace.FromString, contents)))


def salvaged(file, output):
    with pytest.warns(xcol.XcolWarning, match="truncated"):
        dataset = xcol.convert(file, output, salvage=True)
    with dataset:
        assert dataset.sql("SELECT code FROM health WHERE code = 'truncated'").fetchall()
        return [name for (name,) in dataset.sql("SELECT name FROM events ORDER BY 1").fetchall()]


def flipped(data, at):
    return data[:at] + bytes([data[at] ^ 1]) + data[at + 1 :]


def test_gzip_members_are_one_file():
    whole = FIRST + DEVICE
    members = [gzip.compress(part) for part in (whole[:7], b"", whole[7:])]
    assert_holds(b"".join(members), whole)


def test_gzip_is_known_by_content_and_not_by_name(save):
    assert names(save("a.xplane.pb", gzip.compress(FIRST))) == ["a", "b"]
    assert names(save("b.xplane.pb.gz", FIRST)) == ["a", "b"]
    assert names(gzip.compress(riegeli(records(FIRST, SECOND)))) == ["a", "b", "c"]


@pytest.mark.parametrize("at", [10, 40, -20, -6, -2])
def test_damaged_gzip(at):
    with pytest.raises(xcol.XcolError, match="is a damaged gzip file"):
        names(flipped(gzip.compress(FIRST + LONG), at))


def test_gzip_of_nothing_is_empty():
    with pytest.raises(xcol.XcolError, match="is empty"):
        names(gzip.compress(b""))


def test_gzip_cut_at_any_byte():
    file = gzip.compress(FIRST + DEVICE)
    for size in range(3, len(file)):
        with pytest.raises(xcol.XcolError, match=f"is truncated: it ends at byte {size},"):
            names(file[:size])


def test_salvage_of_gzip(tmp_path):
    assert salvaged(gzip.compress(FIRST + LONG)[:-1000], tmp_path / "out") == ["a", "b"]


@pytest.mark.parametrize(
    ("size", "expected"),
    [
        (0, 0x907A56DE22C26E53),
        (1, 0x7EAB43AAC7CDDD78),
        (2, 0xB8D0569AB0B53D62),
        (3, 0x5C6BEFAB8A463D80),
        (4, 0xF205A46893007EDA),
        (33, 0x2C90F73CA03181FC),
    ],
)
def test_highway_hash_gives_its_published_values(size, expected):
    key = tuple(int.from_bytes(bytes(range(at, at + 8)), "little") for at in range(0, 32, 8))
    data = bytes(range(size))
    assert highway_hash(key, [data]) == highway_hash(key, [data[:1], b"", data[1:]]) == expected


def test_the_writer_starts_a_file_as_riegeli_does():
    assert riegeli() == bytes.fromhex(
        "83af70d10d884a3f 0000000000000000 4000000000000000 91bac23c9287e1a9"
        "0000000000000000 e19f13c0e9b1c372 7300000000000000 0000000000000000"
    )


def test_damage_in_a_real_riegeli_file(samples):
    file = sample_file(samples, "jax-cpu-riegeli").read_bytes()
    with pytest.raises(xcol.XcolError, match="checksum"):
        names(flipped(file, 9000))


@pytest.mark.parametrize("codec", CODECS)
def test_each_codec_across_blocks(codec):
    chunks = records(FIRST, b"", LONG, codec=codec), padding(70_000), records(DEVICE, codec=codec)
    file = riegeli(chunk("m", b"metadata"), *chunks, chunk("s"), records(SECOND, codec=codec))
    assert_holds(file, FIRST, b"", LONG, DEVICE, SECOND)


def test_a_block_boundary_at_any_byte_of_a_chunk():
    last = records(SECOND, codec="zstd")
    room = BLOCK - len(riegeli(padding(0)))
    for before in range(-30, len(last) + 2):
        assert names(riegeli(padding(room - before), last, records(DEVICE))) == ["c", "gemm"]


@pytest.mark.parametrize("count", [500, BLOCK - 64 + 10, BLOCK - 64 + 24])
def test_a_chunk_is_padded_to_its_record_count(count):
    assert names(riegeli(records(*[b""] * count, codec="zstd"), records(SECOND))) == ["c"]


def test_a_line_that_goes_on_in_a_later_record_is_one_timeline(query):
    file = riegeli(records(FIRST, DEVICE), records(SECOND))
    rows = query(file, "SELECT name, start_ps, parent_id, self_ps FROM events ORDER BY event_id")
    assert [rows[0], rows[3]] == [("a", 0, None, 8940), ("c", 2000, 0, 50)]
    assert query(file, "SELECT errors FROM traces") == [(["e"],)]


@pytest.mark.parametrize("codec", CODECS)
def test_riegeli_cut_at_any_byte(codec):
    file = riegeli(records(FIRST, SECOND, codec=codec))
    for size in set(range(8, len(file))) - {len(riegeli())}:
        with pytest.raises(xcol.XcolError, match=f"is truncated: it ends at byte {size},"):
            names(file[:size])


@pytest.mark.parametrize("codec", CODECS)
def test_salvage_keeps_the_whole_records(tmp_path, codec):
    file = riegeli(records(FIRST, SECOND, codec=codec), records(LONG, codec=codec))
    assert salvaged(file[:-1000], tmp_path / "out") == ["a", "b", "c"]


def test_salvage_reaches_into_the_chunk_that_is_cut(tmp_path):
    assert salvaged(riegeli(records(FIRST, LONG))[:-1000], tmp_path / "out") == ["a", "b"]


@pytest.mark.parametrize("codec", CODECS)
def test_no_damage_to_a_chunk_goes_unnoticed(codec):
    file = riegeli(records(FIRST, codec=codec))
    for at in range(len(riegeli()), len(file)):
        with pytest.raises(xcol.XcolError, match=r"Riegeli chunk at byte 64 \(its checksum"):
            names(flipped(file, at))


def simple(compression, sizes, values, decoded_size=2):
    return chunk("r", compression + varint(len(sizes)) + sizes + values, 1, decoded_size)


def packed(data, codec):
    return varint(len(data)) + pa.compress(data, codec, asbytes=True)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "is empty"),
        (chunk("t", b"x", 1, 1), "has transposed Riegeli chunks"),
        (chunk("?"), "unknown chunk type"),
        (simple(b"?", b"\x02", b"ab"), "unknown compression"),
        (simple(b"\0", b"\x03", b"abc"), "do not add up"),
        (simple(b"\0", b"\x02", b"a"), "shorter than stated"),
        (simple(b"\0", b"\x82", b"ab"), "a size is malformed"),
        (chunk("r", b"\0\x09x", 1, 2), "longer than its chunk"),
        (simple(b"z", packed(b"\x02", "zstd"), b"\x02not zstd"), "is damaged in the Riegeli"),
        (simple(b"z", packed(b"\x02", "zstd"), packed(b"abc", "zstd")), "longer than stated"),
        (records(FIRST[:-1]), "is damaged, or is not an XPlane trace"),
        (records(field(9, 1)), "is not an XPlane trace"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_riegeli_that_a_faulty_writer_made(content, message):
    with pytest.raises(xcol.XcolError, match=message):
        names(riegeli(content) if content else riegeli())
