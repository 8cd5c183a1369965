"""However a convert ends, the dataset has only whole traces, and a second run completes it."""

import errno
import os
import random
import signal
import subprocess
import sys
import tempfile
import time

import pytest

import xcol
from tests.test_discovery import counts, posix_only, trace
from tests.test_growth import XCOL, litter
from xcol.sources.location import LocalPath
from xcol.sources.scratch import scratch_folder
from xcol.store import folder

pytestmark = posix_only
SIZES = [300, 400, 500, 600, 700, 20_000]

# Converts once for each line that it reads, in a child, so that no kill is spent on the imports.
# The child stops dead at its n-th call on a file, plus a pause in which its other threads go on.
KILLER = """
import itertools, os, signal, sys, threading, time
import xcol.decode.trace, xcol.store.writer
from xcol.store.convert import convert_traces

for line in sys.stdin:
    source, out, moment, pause = line.strip().split("|")
    if not os.fork():
        calls = itertools.count(1)
        def watch(name, arguments):
            if name.startswith(("open", "os.")) and out in str(arguments[:1]):
                if next(calls) == int(moment):
                    threading.Timer(float(pause), os.kill, [os.getpid(), signal.SIGKILL]).start()
                    time.sleep(float(pause) / 2)
        sys.addaudithook(watch)
        convert_traces([source], out, overwrite=True, threads=2)
        if not int(moment):
            print(next(calls), flush=True)
            os._exit(0)
        time.sleep(1)
        os._exit(0)
    status = os.waitstatus_to_exitcode(os.wait()[1])
    if int(moment):
        print(status, flush=True)
"""


@pytest.fixture(scope="module")
def logs(tmp_path_factory):
    logs = tmp_path_factory.mktemp("logs")
    for events in SIZES:
        (logs / f"{events}.xplane.pb").write_bytes(trace(events))
    return logs


def committed(out):
    return counts(out) if (out / "xcol.json").exists() else []


def check_recovery(logs, out):
    seen = committed(out)
    assert len(seen) == len(set(seen) & set(SIZES))
    xcol.convert(logs, out).close()
    assert (counts(out), litter(out)) == (SIZES, set())
    return seen


@pytest.fixture
def killed_convert(tmp_path):
    temporary = tmp_path / "temporary"
    temporary.mkdir()
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    environment = os.environ | {"TMPDIR": str(temporary)}
    with subprocess.Popen([sys.executable, "-c", KILLER], env=environment, **pipes) as killer:

        def convert(source, out, moment, pause=0):
            """With moment 0 it runs to its end, and gives the number of moments."""
            print(source, out, moment, pause, sep="|", file=killer.stdin, flush=True)
            return int(killer.stdout.readline())

        yield convert
    assert list(temporary.iterdir()) == []


def test_sigkill_at_fifty_random_moments(logs, tmp_path, killed_convert):
    moments = killed_convert(logs, tmp_path / "whole", 0)
    chance, survivors = random.Random(3), set()
    for attempt in range(50):
        out = tmp_path / f"out{attempt}"
        moment, pause = chance.randrange(1, moments - 10), chance.random() / 500
        assert killed_convert(logs, out, moment, pause) == -signal.SIGKILL
        survivors.add(len(check_recovery(logs, out)))
    assert len(survivors) >= 4  # the kills were spread over the work


def test_sigkill_during_an_overwrite_leaves_the_old_trace_or_the_new(
    save, tmp_path, killed_convert
):
    out = tmp_path / "out"
    killed_convert(save("a.xplane.pb", trace(1)), out, 0)
    moments = killed_convert(save("a.xplane.pb", trace(2)), out, 0)
    for events, moment in enumerate(range(1, moments, 3), 3):
        file = save("a.xplane.pb", trace(events))
        assert killed_convert(file, out, moment) == -signal.SIGKILL
        assert counts(out) in ([events - 1], [events])
        xcol.convert(file, out, overwrite=True)
        assert (counts(out), litter(out)) == ([events], set())


def test_what_a_killed_convert_left_of_a_trace_not_given_again_goes_after_a_day(
    logs, tmp_path, killed_convert, monkeypatch
):
    out, file = tmp_path / "out", logs / "20000.xplane.pb"
    moments = killed_convert(file, tmp_path / "whole", 0)
    xcol.convert(trace(1), out)
    for moment in range(1, moments):
        killed_convert(file, out, moment)
        if any(path.is_file() for path in litter(out)):
            break
    xcol.convert(trace(1), out)
    assert litter(out)  # for all that it knows, that convert still runs
    monkeypatch.setattr(folder, "ABANDONED_S", -1)
    xcol.convert(trace(1), out)
    assert not [path for path in litter(out) if path.is_file()]


def test_a_killed_process_loses_its_scratch_folder_and_a_live_one_keeps_it(tmp_path, monkeypatch):
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    monkeypatch.setattr(tempfile, "tempdir", None)
    script = "import xcol.sources.scratch as s\nwith s.scratch_folder() as f: input(f + '\\n')"
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-c", script], **pipes) as other:
        theirs = other.stdout.readline().strip()
        with scratch_folder() as outer, scratch_folder() as inner:
            assert all(map(os.path.isdir, (theirs, outer, inner)))
        other.kill()
    with scratch_folder():
        pass
    assert list(tmp_path.iterdir()) == []


def test_ctrl_c(save, tmp_path):
    for number in range(200):
        save(f"logs/{number}.xplane.pb", trace(50))
    out = tmp_path / "out"
    with subprocess.Popen(
        [*XCOL, "convert", tmp_path / "logs", "-o", out],
        stderr=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        while not any(out.glob("traces/*")):
            assert process.poll() is None
            time.sleep(0.002)
        process.send_signal(signal.SIGINT)
        error = process.communicate(timeout=60)[1]
    assert (process.returncode, error.count("\n")) == (130, 1)
    assert set(counts(out)) == {50}
    assert len(counts(out)) < 200
    assert litter(out) <= {out / "staging"}
    xcol.convert(tmp_path / "logs", out)
    assert (counts(out), litter(out)) == ([50] * 200, set())


@pytest.mark.parametrize(("limit", "expected"), [(0, []), (200, []), (8000, SIZES[:-1])])
def test_a_file_size_limit(logs, tmp_path, limit, expected):
    import resource

    out = tmp_path / "out"
    done = subprocess.run(
        [*XCOL, "convert", logs, "-o", out],
        capture_output=True,
        text=True,
        env=os.environ | {"PYTHONDONTWRITEBYTECODE": "1"},
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (limit, limit)),
    )
    assert (done.returncode, done.stderr.count("\n")) == (1, 1), done.stderr
    assert f"{out}: File too large" in done.stderr
    assert not litter(out) if expected else not out.exists()
    assert check_recovery(logs, out) == expected


@pytest.mark.parametrize("lands", [False, True])
def test_a_commit_that_fails_or_only_seems_to(logs, tmp_path, monkeypatch, cli, lands):
    out, write_once = tmp_path / "out", LocalPath.write_once

    def fail(self, content, staging):
        if lands or b"/300.xplane" not in content:
            write_once(self, content, staging)
        if b"/300.xplane" in content:
            raise OSError(errno.ENOSPC, "No space left on device")

    with monkeypatch.context() as patch:
        patch.setattr(LocalPath, "write_once", fail)
        done = cli("convert", logs, "-o", out)
    assert (done.status, "No space left" in done.err) == ((0, False) if lands else (1, True))
    assert not litter(out)
    assert check_recovery(logs, out) == (SIZES if lands else SIZES[1:])
