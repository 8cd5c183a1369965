"""Each limit at its real size, and growth in memory and time, in a process under caps."""

import gzip
import subprocess
import sys
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pytest

import xcol
from tests.builders import event, field, host, space, thread, varint
from tests.riegeli_writer import chunk, records, riegeli
from xcol import limits
from xcol.limits import GIB, MIB

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the caps are Linux's")

CPU_SECONDS = 60
# A child starts with its parent's peak memory in getrusage, but not in VmHWM.
CHILD = f"""
import resource, sys, time
resource.setrlimit(resource.RLIMIT_DATA, (int(sys.argv[1]),) * 2)
resource.setrlimit(resource.RLIMIT_CPU, ({CPU_SECONDS},) * 2)
from xcol.cli.main import main
status = main(sys.argv[2:])
peak = next(line for line in open("/proc/self/status") if line.startswith("VmHWM"))
print(int(peak.split()[1]) * 1024, time.process_time())
sys.exit(status)
"""


class Run(NamedTuple):
    status: int
    err: str
    peak_bytes: int
    cpu_seconds: float


def convert(path, memory_cap=3 * GIB):
    command = ["convert", path, "-o", path.with_suffix(".xcol"), "--threads", "2"]
    done = subprocess.run(
        [sys.executable, "-c", CHILD, str(memory_cap), *command],
        capture_output=True,
        text=True,
        timeout=10 * CPU_SECONDS,
    )
    assert "Traceback" not in done.stderr and done.returncode in (0, 1), done.stderr
    peak, seconds = done.stdout.split()[-2:]
    return Run(done.returncode, done.stderr, int(peak), float(seconds))


def assert_refused(path, message, peak_bytes=400 * MIB):
    run = convert(path)
    assert (run.status, run.err.count("\n")) == (1, 1), run.err
    assert run.err.startswith(f"error: {path} ") and message in run.err, run.err
    assert run.peak_bytes < peak_bytes and run.cpu_seconds < 20, run
    assert not path.with_suffix(".xcol").exists()


def on_a_line(events):
    return field(1, field(3, events))


def zstd_record(size):
    sizes = varint(len(varint(size))) + pa.compress(varint(size), "zstd", asbytes=True)
    return chunk("r", b"z" + varint(len(sizes)) + sizes + varint(size), 1, size)


def compressed_stat():
    return field(4, field(8, gzip.compress(bytes(MIB)) * (limits.COMPRESSED_STAT_BYTES // MIB + 1)))


TOO_MANY_VALUES = limits.REPEATED_VALUES + 100_000
PAST_A_LIMIT = {
    "gzip": (lambda: gzip.compress(bytes(8 * MIB)) * 500, "expands to over 1 GiB"),
    "riegeli expansion": (lambda: riegeli(zstd_record(2 * GIB)), "expands to over 1 GiB"),
    "riegeli chunk": (lambda: riegeli(zstd_record(5 * GIB)), "4 GiB a Riegeli chunk"),
    "riegeli records": (
        lambda: riegeli(records(*[b""] * (limits.RIEGELI_RECORDS + 1))),
        "1,000,000 records",
    ),
    "planes": (lambda: field(1, b"") * 3_000_000, "more than 1,000,000 planes and lines"),
    "lines": (lambda: field(1, field(3, b"") * 600_000) * 2, "1,000,000 planes and lines"),
    "dictionary": (
        lambda: field(1, field(4, b"") * (limits.DICTIONARY_ENTRIES + 1)),
        "over 20,000,000 dictionary entries",
    ),
    "stats of an event": (
        lambda: on_a_line(field(4, field(4, b"") * TOO_MANY_VALUES)),
        "over 10,000,000 stats",
    ),
    "values of an entry": (
        lambda: field(1, field(4, field(2, field(6, bytes(TOO_MANY_VALUES))))),
        "over 10,000,000 stats or other repeated values",
    ),
    "group": (
        lambda: field(1, b"\x7b" + field(1, bytes(limits.GROUP_BYTES)) + b"\x7c"),
        "a group does not end within xcol's limit of 64 MiB",
    ),
}


@pytest.mark.parametrize("name", PAST_A_LIMIT)
def test_past_a_limit(save, name):
    build, message = PAST_A_LIMIT[name]
    assert_refused(save("trace.pb", build()), message)


def test_compressed_stats_past_their_limit(save):
    path = save("trace.pb", on_a_line(field(4, compressed_stat())))
    assert_refused(path, "expand to over 256 MiB", peak_bytes=700 * MIB)


def test_nesting_past_its_limit(save):
    path = save("trace.pb", on_a_line(field(4, b"") * (limits.EVENT_DEPTH + 100_000)))
    assert_refused(path, "more than 10,000,000 deep", peak_bytes=900 * MIB)


def sparse(path, start, size):
    with path.open("wb") as file:
        file.write(start)
        file.truncate(len(start) + size)
    return path


@pytest.mark.parametrize(
    ("numbers", "message"),
    [
        ((1, 3, 4), "has an event or a dictionary entry at byte 12 that is over xcol's limit of 1"),
        ((1, 5), "has an event or a dictionary entry at byte 6"),
        ((1, 2), "has over 1 GiB in the names, stats and notes"),
    ],
)
def test_one_field_past_its_limit(tmp_path, numbers, message):
    start, size = b"", limits.MESSAGE_BYTES + 1
    for number in reversed(numbers):
        start = varint(number << 3 | 2) + varint(len(start) + size) + start
    assert_refused(sparse(tmp_path / "trace.pb", start, size), message)


def test_huge_json_is_named_without_being_read(tmp_path):
    start = b'{"traceEvents": [' + b'{"ph": "X"}, ' * 1000
    assert_refused(sparse(tmp_path / "trace.pb", start, 3 * GIB), "is JSON")


@pytest.mark.parametrize(
    ("limit", "value", "message"),
    [
        ("EVENTS", 5, "has over 5 events"),
        ("MESSAGE_BYTES", 150, "in the names, stats and notes"),
        ("EXPANDED_BYTES", 100, "expands to over"),
    ],
)
def test_limits_too_large_to_reach_in_a_test(monkeypatch, limit, value, message):
    trace = gzip.compress(space(host(thread(event("e", 0), event("e", 1)), note="x" * 60)) * 3)
    assert len(xcol.read_batches(trace).read_all()) == 6
    monkeypatch.setattr(limits, limit, value)
    with pytest.raises(xcol.XcolError, match=message):
        xcol.read_batches(trace)


def numbered(template, count, falling=False):
    """Copies of `template`, with each `####` replaced by the copy's number as a varint."""

    numbers = np.arange(count, dtype=np.uint32)[:: -1 if falling else 1]
    rows = np.tile(np.frombuffer(template, np.uint8), (count, 1))
    for place in range(4):
        digit = numbers >> 7 * place & 0x7F | 0x80 * (place < 3)
        rows[:, template.index(b"####") + place] = digit
        if (text := template.find(b"@@@@@")) >= 0:
            rows[:, text + place] = digit & 0x7F
    return rows.tobytes()


def answer(path, sql):
    with xcol.open(path.with_suffix(".xcol")) as dataset:
        return dataset.sql(sql).fetchall()[0]


MANY = 5_000_001
ONE_LONG = field(4, b"\x10####" + field(3, 1))
LONG_LINES = {
    "in order": (lambda: numbered(ONE_LONG, MANY), 0, MANY, 350),
    "in reverse": (lambda: numbered(ONE_LONG, MANY, falling=True), 0, MANY, 400),
    # Each is the child of the one before it, and the stack of those is as deep as the line is long.
    "at one instant": (lambda: field(4, field(2, 7)) * MANY, MANY - 1, 0, 650),
}


@pytest.mark.parametrize("name", LONG_LINES)
def test_five_million_and_one_events_on_a_line(save, name):
    build, depth, self_ps, peak_mib = LONG_LINES[name]
    path = save("trace.pb", on_a_line(build()))
    run = convert(path)
    assert run.status == 0 and run.peak_bytes < peak_mib * MIB, run
    totals = answer(path, "SELECT count(*), sum(event_id), max(depth), sum(self_ps) FROM events")
    assert totals == (MANY, MANY * (MANY - 1) // 2, depth, self_ps)


def test_a_stat_unique_on_every_event_costs_linear_time_and_bounded_memory(save):
    unique = field(4, b"\x10####" + field(4, field(5, b"request-@@@@@")))
    runs = []
    for count in (600_000, 3_000_000):
        path = save(f"{count}.pb", on_a_line(numbered(unique, count)))
        runs.append(convert(path))
        assert runs[-1].status == 0, runs[-1]
    small, large = runs
    assert large.peak_bytes < min(1.25 * small.peak_bytes, 350 * MIB), runs
    assert large.cpu_seconds < 2 * 5 * small.cpu_seconds, runs
    small_path = path.with_name("600000.pb")
    assert answer(small_path, "SELECT count(DISTINCT str_value) FROM stats") == (600_000,)


def test_thousands_of_planes_take_little_memory(save):
    plane = field(1, field(3, field(4, b"")) + field(4, field(2, field(2, b"e"))) + field(5, b""))
    path = save("trace.pb", plane * 10_000)
    run = convert(path)
    assert run.status == 0 and run.peak_bytes < 200 * MIB, run
    assert answer(path, "SELECT count(name), max(plane_index) FROM events") == (10_000, 9_999)
