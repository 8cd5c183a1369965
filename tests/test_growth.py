"""A dataset over its life: added to, replaced in, moved, and shared by several converts."""

import json
import os
import shutil
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import pyarrow.parquet as pq
import pytest

import xcol
from tests.builders import event, gpu, space, stream
from tests.test_discovery import counts, trace
from xcol.sources import location
from xcol.store import job
from xcol.store.folder import DatasetFolder

XCOL = [sys.executable, "-m", "xcol"]


def litter(out):
    """All in a dataset's folder that no committed trace accounts for."""
    manifests = {json.loads(path.read_text())["trace"]: path for path in out.glob("traces/*.json")}
    expected = {out / "xcol.json", out / "traces", *manifests.values()}
    for path in manifests.values():
        manifest = json.loads(path.read_text())
        for table, parts in manifest["parts"].items():
            stem = f"{manifest['trace']}-{manifest['version']}"
            expected |= {out / table, *(out / table / f"{stem}-{n}.parquet" for n in range(parts))}
    return set(out.rglob("*")) ^ expected


def snapshot(folder):
    return {path: path.stat().st_mtime_ns for path in folder.rglob("*") if path.is_file()}


@pytest.fixture
def logs(save, tmp_path):
    save("logs/a.xplane.pb", trace(1))
    save("logs/b.xplane.pb", trace(2))
    return tmp_path / "logs"


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out"


def test_converting_again_skips_what_is_known_and_adds_what_is_new(cli, save, logs, out):
    cli("convert", logs, "-o", out)
    before = snapshot(out)
    os.utime(logs / "a.xplane.pb", (1, 1))
    save("logs/c.xplane.pb", trace(3))
    done = cli("convert", logs, "-o", out)
    assert (done.status, done.err) == (0, "")
    assert "Converted 1 trace " in done.out
    assert "Skipped 2 traces" in done.out
    assert before.items() < snapshot(out).items()
    assert counts(out) == [1, 2, 3]


def test_a_changed_file_needs_overwrite(cli, save, logs, out):
    cli("convert", logs, "-o", out, "--run-name", "job")
    save("logs/a.xplane.pb", trace(5))
    done = cli("convert", logs, "-o", out)
    assert done.status == 1
    assert "a.xplane.pb has changed" in done.err
    assert "--overwrite" in done.err
    assert counts(out) == [1, 2]
    assert cli("convert", logs, "-o", out, "--overwrite").status == 0
    assert counts(out) == [2, 5]
    assert xcol.open(out).sql("SELECT DISTINCT run FROM traces").fetchall() == [("job",)]
    assert pq.read_table(out / "events").num_rows == 7
    assert not litter(out)


def test_a_failed_overwrite_keeps_the_old_trace(cli, save, logs, out):
    cli("convert", logs, "-o", out)
    save("logs/a.xplane.pb", trace(5)[:-3])
    assert cli("convert", logs, "-o", out, "--overwrite").status == 1
    assert counts(out) == [1, 2]
    assert not litter(out)


def test_a_salvaged_trace_is_replaced_by_the_whole_file(cli, save, out):
    whole = trace(2) + space(gpu(stream(event("gemm", 0, 1))))
    file = save("a.xplane.pb", whole[:-3])
    done = cli("convert", file, "-o", out, "--salvage")
    assert (done.status, counts(out)) == (0, [2])
    assert "truncated" in done.err
    file.write_bytes(whole)
    assert xcol.convert(file, out, overwrite=True).sql("FROM health").fetchall() == []
    assert counts(out) == [3]


def test_workers_files_of_one_name_or_one_content_are_separate_traces(save, tmp_path, out):
    for name in ("w0/vm", "w1/vm", "w1/other"):
        save(f"logs/{name}.xplane.pb", trace(1))
    save("logs/w2/vm.xplane.pb", trace(2))
    xcol.convert(tmp_path / "logs/w0", out)  # as if it had been interrupted
    xcol.convert(tmp_path / "logs", out)
    assert counts(out) == [1, 1, 1, 2]


def test_two_machines_convert_one_path(save, out, monkeypatch):
    for events in (1, 2):
        monkeypatch.setattr(location, "_machine", lambda events=events: f"machine{events}")
        dataset = xcol.convert(save("prof/localhost.xplane.pb", trace(events)), out)
    assert counts(out) == [1, 2]
    assert len(dataset.sql("SELECT DISTINCT run, host FROM traces").fetchall()) == 2


@pytest.mark.parametrize("transfer", [shutil.move, shutil.copytree])
def test_a_moved_folder_is_skipped_and_named(cli, save, logs, tmp_path, out, transfer):
    cli("convert", logs, "-o", out)
    transfer(logs, tmp_path / "moved")
    save("moved/b.xplane.pb", trace(2).replace(b"work", b"rest"))
    done = cli("convert", tmp_path / "moved", "-o", out)
    assert (done.status, done.err.count("\n")) == (0, 1)
    assert "a.xplane.pb is skipped" in done.err
    assert counts(out) == [1, 2, 2]


def test_bytes_are_known_by_their_name(out):
    xcol.convert(trace(1), out, name="step100/a")
    xcol.convert(bytearray(trace(1)), out, name="step100/a")
    dataset = xcol.convert(memoryview(trace(1)), out, name="step100/b")
    hosts = dataset.sql("SELECT run, host FROM traces ORDER BY ALL").fetchall()
    assert hosts == [("step100", "a"), ("step100", "b")]
    with pytest.raises(xcol.XcolError, match="step100/a has changed"):
        xcol.convert(trace(2), out, name="step100/a")
    xcol.convert(trace(2), out, name="step100/a", overwrite=True)
    assert counts(out) == [1, 2]
    with pytest.raises(xcol.XcolError, match="names one source of bytes"):
        xcol.convert([trace(1), trace(2)], out, name="both")


def test_bytes_without_a_name_are_known_by_their_content(out):
    for events in (1, 2, 1):
        xcol.convert(trace(events), out)
    assert counts(out) == [1, 2]


def test_a_dataset_can_be_moved_and_copied(logs, out, tmp_path):
    before = xcol.convert(logs, out).sql("FROM events ORDER BY ALL").fetchall()
    shutil.copytree(out, tmp_path / "copy")
    shutil.move(out, tmp_path / "moved")
    xcol.convert([logs, trace(3)], tmp_path / "copy")
    shutil.rmtree(logs)
    assert xcol.open(tmp_path / "moved").sql("FROM events ORDER BY ALL").fetchall() == before
    assert counts(tmp_path / "copy") == [1, 2, 3]


@pytest.mark.parametrize(
    ("file", "content", "message"),
    [
        ("xcol.json", '{"format": "xcol", "version": 99}', "format version 99"),
        ("xcol.json", '{"theme": "dark"}', "xcol.json is damaged, or is not xcol's"),
        ("xcol.json", "", "xcol.json is damaged"),
        ("traces/*.json", "{}", ".json is damaged"),
        ("traces/*.json", '{"trace', ".json is damaged"),
    ],
)
def test_a_dataset_that_cannot_be_understood_is_left_alone(cli, logs, out, file, content, message):
    xcol.convert(logs / "a.xplane.pb", out)
    next(out.glob(file)).write_text(content)
    before = snapshot(out)
    for done in cli("info", out), cli("convert", logs, "-o", out):
        assert (done.status, done.err.count("\n")) == (1, 1)
        assert message in done.err
    assert snapshot(out) == before


@pytest.mark.parametrize("name", ["out", "out/notes.txt", "out/events/mine.parquet", "out/staging"])
def test_someone_elses_files_are_never_written_among(cli, save, logs, tmp_path, out, name):
    save(name, b"mine")
    before = set(tmp_path.rglob("*"))
    done = cli("convert", logs, "-o", out)
    assert done.status == 1
    assert "Give a new" in done.err
    assert set(tmp_path.rglob("*")) == before


def test_a_convert_that_fails_leaves_the_output_as_it_was(cli, save, out):
    bad = save("bad.xplane.pb", b"")
    assert cli("convert", bad, "-o", out).status == 1
    assert not out.exists()
    out.mkdir()
    assert cli("convert", bad, "-o", out).status == 1
    assert list(out.iterdir()) == []


def test_a_dataset_is_not_converted_again(cli, logs, out, tmp_path):
    xcol.convert(logs, out)
    assert "is a dataset already" in cli("convert", out, "-o", tmp_path / "other").err


def test_a_file_system_without_hard_links(logs, out, monkeypatch):
    def refuse(*paths):
        raise PermissionError

    monkeypatch.setattr(os, "link", refuse)
    xcol.convert(logs, out)
    assert (counts(out), litter(out)) == ([1, 2], set())


def overtake(monkeypatch, owner, name, rival):
    """Has `rival` run, once, just before a convert first calls this function."""
    original = getattr(owner, name)

    def late(*arguments):
        monkeypatch.setattr(owner, name, original)
        rival()
        return original(*arguments)

    monkeypatch.setattr(owner, name, late)


MOMENTS = [(job, "new_version"), (DatasetFolder, "commit")]


@pytest.mark.parametrize("moment", MOMENTS)
def test_the_slower_of_two_converts_does_not_disturb_a_reader(save, out, monkeypatch, moment):
    file, readers = save("a.xplane.pb", trace(3)), []
    overtake(monkeypatch, *moment, lambda: readers.append(xcol.convert(file, out)))
    xcol.convert(file, out)
    assert readers[0].sql("SELECT count(*) FROM events").fetchall() == [(3,)]
    assert not litter(out)


@pytest.mark.parametrize("moment", MOMENTS)
def test_a_convert_overtaken_by_other_content_says_so(out, monkeypatch, moment):
    overtake(monkeypatch, *moment, lambda: xcol.convert(trace(2), out, name="a"))
    with pytest.raises(xcol.XcolError, match="meanwhile, with other content"):
        xcol.convert(trace(1), out, name="a")
    assert (counts(out), litter(out)) == ([2], set())


@pytest.mark.parametrize("moment", MOMENTS)
def test_a_convert_leaves_anothers_unfinished_trace_alone(out, monkeypatch, moment):
    overtake(monkeypatch, *moment, lambda: xcol.convert(trace(2), out))
    xcol.convert(trace(1), out)
    assert (counts(out), litter(out)) == ([1, 2], set())


def test_a_failing_convert_does_not_take_the_dataset_from_another(out, monkeypatch):
    overtake(monkeypatch, location.LocalPath, "remove", lambda: xcol.convert(trace(2), out))
    with pytest.raises(xcol.XcolError, match="is empty"):
        xcol.convert(b"", out)
    assert counts(out) == [2]


@pytest.mark.parametrize("same", [False, True])
def test_two_processes_convert_at_once_while_a_reader_watches(save, tmp_path, out, same):
    sizes = range(100, 160)
    for events in sizes:
        save(f"logs/{events % 2}/{events}.xplane.pb", trace(events))
    folders = ["logs", "logs"] if same else ["logs/0", "logs/1"]
    commands = [[*XCOL, "convert", tmp_path / folder, "-o", out] for folder in folders]
    xcol.convert(trace(1), out)
    converts = [subprocess.Popen(command) for command in commands]
    while any(process.poll() is None for process in converts):
        seen = counts(out)
        assert len(seen) == len(set(seen) & {1, *sizes})
    assert [process.returncode for process in converts] == [0, 0]
    assert (counts(out), litter(out)) == ([1, *sizes], set())


def test_many_converts_begin_one_dataset_at_once(tmp_path):
    def convert(out, events):
        start.wait()
        if events:
            xcol.convert(trace(events), out)
        else:
            with pytest.raises(xcol.XcolError, match="is empty"):
                xcol.convert(b"", out)

    start = threading.Barrier(5)
    with ThreadPoolExecutor(5) as pool:
        for out in (tmp_path / str(number) for number in range(15)):
            list(pool.map(convert, [out] * 5, [0, 1, 2, 3, 3]))
            assert counts(out) == [1, 2, 3]
