"""A bad file gets one clear line; what is odd but valid is kept, and `health` says so."""

import gzip
import json
import random

import pytest

import xcol
from tests.builders import (
    XSpace,
    captured,
    event,
    field,
    gpu,
    host,
    kernel,
    line,
    space,
    step,
    stream,
    thread,
    tpu,
    tpu_op,
    xla_ops,
)
from tests.conftest import TRAIN
from tests.test_nesting import batches_of

FIRST = space(host(thread(event("a", 0, 500), event("b", 100, 200, n=1))))
WHOLE = FIRST + space(gpu(stream(kernel("gemm", 0, 10))))
CHROME = json.dumps({"traceEvents": [{"ph": "X", "name": "é", "ts": at} for at in range(400)]})
EPOCH = 17 * 10**17
CODES = "SELECT code FROM health ORDER BY code"


def in_event(content):
    return FIRST + field(1, field(3, field(4, content)))


def as_text(trace):
    return trace.decode(errors="replace").encode()


def timed(*events, **options):
    return space(host(thread(*events, **options)))


REFUSED = {
    "empty": (b"", "is empty. The profiler leaves an empty file when a trace passes 2 GB"),
    "cut off": (WHOLE[:-3], f"is truncated: it ends at byte {len(WHOLE) - 3}, mid-message"),
    "cut off in a length": (FIRST + b"\x0a\x80", f"it ends at byte {len(FIRST) + 2}"),
    "saved as text": (as_text(WHOLE + timed(*[event("e", 0, 200)] * 20)), "saved as text"),
    "capture saved as text": (as_text(TRAIN.read_bytes()), "was saved as text"),
    "lfs": (
        b"version https://git-lfs.github.com/spec/v1\noid sha256:4d7a\nsize 9\n",
        "git lfs pull",
    ),
    "trace.json.gz": (gzip.compress(CHROME.encode()), "is JSON"),
    "trace.json": (f"\n{CHROME}".encode(), "is JSON"),
    "text": (b"<html>Access denied</html>\n", "is text"),
    "png": (b"\x89PNG\r\n\x1a\n" + bytes(40), "is not an XPlane trace"),
    "zeros": (bytes(5000), "is not an XPlane trace"),
    "only unknown fields": (field(9, 1) + field(1, 5), "is not an XPlane trace"),
    "zeros at the end": (WHOLE + bytes(100), f"near byte {len(WHOLE)}, it does not parse"),
    "line past its plane": (field(1, b"\x1a\x7f\x08\x01") + FIRST, "a length runs past the end"),
    "event past its line": (field(1, field(3, b"\x22\x7f")) + FIRST, "a length runs past the end"),
    "huge length": (field(1, b"\x1a" + b"\xff" * 9 + b"\x01"), "a length runs past the end"),
    "stat past its event": (in_event(b"\x22\x05\x08"), "is damaged"),
    "text past its stat": (in_event(field(4, b"\x2a\x09x")), "is damaged"),
    "short double": (in_event(field(4, b"\x11\0\0")), "is damaged"),
    "endless varint": (in_event(b"\x08" + b"\x80" * 10 + b"\0"), "is damaged"),
    "field 0": (in_event(b"\0\0"), "is damaged"),
    "wire type 7": (in_event(b"\x0f"), "is damaged"),
    "unopened group": (in_event(b"\x7c"), "is damaged"),
    "groups too deep": (in_event(b"\x7b" * 100_000 + b"\x7c" * 100_000), "is damaged"),
    "bad dictionary": (FIRST + field(1, field(4, field(2, b"\x12\x09x"))), "is damaged"),
    "bad plane stat": (FIRST + field(1, field(6, b"\x08")), "is damaged"),
    "late line": (timed(event("e", 0), timestamp_ns=-(2**62)), "int64 picoseconds"),
    "late start": (timed(event("e", 2**63 - 9), timestamp_ns=1), "int64 picoseconds"),
    "late end": (in_event(field(2, 2**62) + field(3, 2**62)), "in event 2, that int64 picoseconds"),
}


@pytest.mark.parametrize("name", REFUSED)
def test_one_line_and_nothing_written(cli, save, tmp_path, name):
    content, cause = REFUSED[name]
    path = save("host.xplane.pb", content)
    # In batches of one, files are under way by the time that the fault is met.
    with batches_of(1):
        status, out, err = cli("convert", path, "-o", tmp_path / "out")
    assert (status, out) == (1, "")
    assert err.startswith(f"error: {path} ") and err.count("\n") == 1
    assert cause in err
    assert list(tmp_path.iterdir()) == [path]


def test_a_cut_at_any_byte_is_noticed():
    for size in set(range(1, len(WHOLE))) - {len(FIRST)}:
        with pytest.raises(xcol.XcolError, match=f"is truncated: it ends at byte {size},"):
            xcol.read_batches(WHOLE[:size])


def test_random_damage_is_read_or_refused():
    rng, refused = random.Random(0), 0
    for _ in range(300):
        damaged = bytearray(WHOLE)
        damaged[rng.randrange(len(WHOLE))] = rng.randrange(256)
        try:
            xcol.read_batches(bytes(damaged)).read_all().validate(full=True)
        except xcol.XcolError:
            refused += 1
    assert 0 < refused < 300


def test_salvage_keeps_the_whole_planes(cli, save, tmp_path):
    path, output = save("host.xplane.pb", WHOLE[:-3]), tmp_path / "out"
    assert "--salvage" in cli("convert", path, "-o", output).err
    done = cli("convert", path, "-o", output, "--salvage")
    assert done.status == 0 and "is truncated" in done.err
    with xcol.open(output) as dataset:
        assert dataset.sql("SELECT name FROM events ORDER BY ALL").fetchall() == [("a",), ("b",)]
        ((code, message),) = dataset.sql("SELECT code, message FROM health").fetchall()
    assert code == "truncated" and f"byte {len(WHOLE) - 3}" in message


def test_salvage_fails_where_no_plane_is_whole(cli, save, tmp_path):
    path = save("host.xplane.pb", FIRST[:-3])
    status, _, err = cli("convert", path, "-o", tmp_path / "out", "--salvage")
    assert status == 1 and "is truncated" in err and "--salvage" not in err


@pytest.mark.parametrize("bad", [b"\xff", b"\xc3", b"\x80"])
def test_invalid_utf8_is_replaced_and_nul_stays(query, bad):
    trace = timed(event("a?\0é", 0, 1, s="?\0", t="é")).replace(b"?", bad)
    assert query(trace, "SELECT name FROM events") == [("a\ufffd\0é",)]
    assert query(trace, "SELECT str_value FROM stats ORDER BY name") == [("\ufffd\0",), ("é",)]
    ((code, message),) = query(trace, "SELECT code, message FROM health")
    assert (code, message[:2]) == ("invalid_utf8", "2 ")


def test_a_character_split_over_two_strings_is_invalid_in_both(query):
    trace = field(1, field(2, b"a\xc3")) + field(1, field(2, b"\xa9b"))
    assert query(trace, "SELECT name FROM planes ORDER BY plane_index") == [
        ("a\ufffd",),
        ("\ufffdb",),
    ]


def test_nul_alone_is_no_problem(query):
    assert query(timed(event("\0PU", 0, 1, s="\0")), CODES) == []


@pytest.mark.parametrize("dictionary", ["event_metadata", "stat_metadata"])
def test_an_id_missing_from_its_map_gives_a_null_name(query, dictionary):
    message = XSpace.FromString(timed(event("e", 0, 1, n=5)))
    message.planes[0].ClearField(dictionary)
    trace = message.SerializeToString()
    rows = query(trace, "SELECT events.name, stats.name, int_value FROM events, stats")
    assert rows == [(None, "n", 5) if dictionary == "event_metadata" else ("e", None, 5)]
    assert query(trace, CODES) == [("missing_metadata",)]


def test_mixed_clocks_do_not_wrap_around(query):
    trace = space(host(thread(event("a", -5, 5), timestamp_ns=EPOCH), thread(event("b", 7, 9))))
    rows = query(trace, "SELECT start_ps, wall_ns FROM events ORDER BY event_id")
    assert rows == [(-5, EPOCH - 1), (7, None)]
    assert query(trace, CODES) == [("mixed_clocks",)]
    assert query(trace + space(captured(EPOCH)), CODES) == []


def test_a_failed_capture_shows_no_idle_device(query):
    failure = ["Failed to load libcupti (is it installed and accessible?)"]
    only_host = space(host(thread(event("e", 0, 9))), errors=failure)
    assert query(only_host, CODES) == [("capture_error",)]
    with_device = only_host + space(gpu(), gpu(stream(), number=1))
    assert query(with_device, CODES) == [("capture_error",), ("no_device_data",)]
    assert query(with_device, "FROM device_time") == []
    assert query(WHOLE + space(gpu(number=1)), CODES) == []


DROPPED = {
    "tpu": space(
        tpu(xla_ops(tpu_op("f", 0, 9)), line("XLA TraceMe", event("Trace Buffers Dropped", 9, 20)))
    ),
    "gpu": space(
        gpu(stream(kernel("gemm", 1, 9))),
        host(thread(step(0, 0, 10))),
        warnings=["Device 0: 12 GPU events dropped because the buffer is full."],
    ),
}


@pytest.mark.parametrize("platform", DROPPED)
def test_dropped_events_are_a_warning_beside_every_total(cli, query, save, platform):
    assert query(DROPPED[platform], CODES) == [("events_dropped",)]
    path = save("host.xplane.pb", DROPPED[platform])
    for command in ("top", "steps", "devices", "memory", "roofline"):
        status, _, err = cli(command, path)
        assert status == 0 and "events_dropped" in err, command
