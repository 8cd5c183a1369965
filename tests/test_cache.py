"""The per-user cache, through which raw traces are read."""

import gc
import os
import subprocess
import sys

import pytest

import xcol
from tests.test_discovery import counts, trace
from tests.test_growth import XCOL, overtake, snapshot
from xcol.store.cache import Cache, size_cap
from xcol.store.folder import DatasetFolder

COUNT = "SELECT count(*) FROM events"
READER = f"""
import sys, xcol
dataset = xcol.open(sys.argv[1])
print(flush=True)
sys.stdin.readline()
print(dataset.sql({COUNT!r}).fetchall()[0][0])
"""
DIES_BEFORE_COMMIT = """
import os, sys, xcol
from xcol.store.folder import DatasetFolder
DatasetFolder.commit = lambda *arguments: os._exit(9)
xcol.open(sys.argv[1])
"""


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("XCOL_CACHE_DIR", str(tmp_path / "cache"))
    return tmp_path / "cache"


def cached(cache):
    """One file for each trace, or attempt at one."""
    return sorted(cache.glob("entries/*/events/*"))


def test_a_trace_is_converted_once(save, cache):
    file = save("logs/a.xplane.pb", trace(2))
    assert counts(file) == [2]
    before = snapshot(cached(cache)[0].parent)
    assert counts(file.parent) == [2]
    assert snapshot(cached(cache)[0].parent) == before
    assert len(cached(cache)) == 1


def test_a_change_is_noticed_even_with_the_same_size_and_time(save):
    file = save("a.xplane.pb", trace(1))
    old, stat = xcol.open(file), file.stat()
    file.write_bytes(trace(1).replace(b"work", b"rest"))
    os.utime(file, ns=(stat.st_atime_ns, stat.st_mtime_ns))
    assert xcol.open(file).top(by="event").select("name").fetchall() == [("rest",)]
    assert old.top(by="event").select("name").fetchall() == [("work",)]


def test_bytes_are_cached_by_content_with_or_without_a_name(cache):
    assert [counts(trace(events)) for events in (1, 2, 1)] == [[1], [2], [1]]
    assert len(cached(cache)) == 2
    for events in (3, 4):
        assert xcol.open(trace(events), name="same").sql(COUNT).fetchall() == [(events,)]


def test_clear_removes_only_what_is_the_caches(cli, save, cache):
    mine = [save("cache/notes.txt", b"mine"), save("cache/entries/mine/notes.txt", b"mine")]
    counts(trace(1))
    assert cli("cache", "clear").status == 0
    assert set(snapshot(cache)) == {*mine, cache / "lock"}


def test_the_cap_evicts_the_least_recently_used(cache, monkeypatch):
    files = []
    for events in (1, 2, 3, 1):
        xcol.open(trace(events)).close()
        files += set(cached(cache)) - set(files)
        for entry in cache.glob("entries/*"):  # file times are coarse
            os.utime(entry, (0, entry.stat().st_mtime - 10))
    monkeypatch.setenv("XCOL_CACHE_SIZE", str(sum(Cache().sizes().values()) + 1000))
    xcol.open(trace(4)).close()
    assert [file.exists() for file in files] == [True, False, True]


@pytest.mark.parametrize(("text", "size"), [("500MB", 5 * 10**8), ("1.5 gib", 3 << 29), ("0", 0)])
def test_the_cap_is_read_as_people_write_it(monkeypatch, text, size):
    monkeypatch.setenv("XCOL_CACHE_SIZE", text)
    assert size_cap() == size


def test_a_cap_that_is_no_size_is_named(cli, save, monkeypatch):
    monkeypatch.setenv("XCOL_CACHE_SIZE", "lots")
    assert "XCOL_CACHE_SIZE is 'lots'" in cli("info", save("a.xplane.pb", trace())).err


def test_what_is_open_in_this_process_is_never_evicted(cli, cache, monkeypatch):
    monkeypatch.setenv("XCOL_CACHE_SIZE", "0")
    dataset = xcol.open(trace(1))
    assert counts(trace(2)) == [2]
    assert "in use" in cli("cache", "clear").out
    assert dataset.sql(COUNT).fetchall() == [(1,)]
    dataset.close()
    assert Cache().trim() == 0


def test_a_relation_keeps_its_files_after_its_dataset_is_gone(cache):
    events = xcol.open(trace(2)).sql("FROM events").select("duration_ps")
    top = xcol.open(trace(3)).top(by="event").select("count")
    gc.collect()
    Cache().trim(0)
    assert (events.fetchall(), top.fetchall()) == ([(7,), (7,)], [(3,)])
    del events, top
    gc.collect()
    assert Cache().trim(0) == 0


@pytest.mark.parametrize("dies", [False, True])
def test_another_process_holds_its_entries_for_as_long_as_it_lives(save, cache, dies):
    command = [sys.executable, "-c", READER, save("a.xplane.pb", trace(3))]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as reader:
        reader.stdout.readline()
        assert Cache().trim(0) > 0
        if dies:
            reader.kill()
        else:
            assert reader.communicate(b"\n")[0].strip() == b"3"
    assert Cache().trim(0) == 0
    assert list(snapshot(cache)) == [cache / "lock"]


def test_processes_fill_one_entry_at_once(save, cache):
    for events in range(1, 21):
        file = save(f"logs/{events}.xplane.pb", trace(events))
    command = [*XCOL, "sql", file.parent, COUNT, "--format=csv"]
    readers = [subprocess.Popen(command, stdout=subprocess.PIPE) for _ in range(3)]
    assert [reader.communicate()[0].split()[1] for reader in readers] == [b"210"] * 3
    assert len(cached(cache)) == 20


def test_the_slower_of_two_fills_takes_the_others_files(cache, monkeypatch):
    readers = []
    overtake(monkeypatch, DatasetFolder, "commit", lambda: readers.append(xcol.open(trace(2))))
    readers.append(xcol.open(trace(2)))
    assert [reader.sql(COUNT).fetchall() for reader in readers] == [[(2,)]] * 2
    assert len(cached(cache)) == 1


def test_the_next_reader_clears_up_after_a_killed_one(save, cache):
    file = save("a.xplane.pb", trace(2))
    assert subprocess.run([sys.executable, "-c", DIES_BEFORE_COMMIT, file]).returncode == 9
    (left,) = cached(cache)
    assert counts(file) == [2]
    assert not left.exists()
    assert list(cache.glob("leases/*")) == []


@pytest.mark.parametrize("harm", ["events/*", "traces/*"])
def test_a_damaged_entry_is_filled_again(cache, harm):
    counts(trace(2))
    (file,) = cache.glob(f"entries/*/{harm}")
    file.write_bytes(b"") if harm == "traces/*" else file.unlink()
    assert counts(trace(2)) == [2]


@pytest.mark.parametrize("obstacle", ["cache", "cache/lock/in the way"])
def test_an_unwritable_cache_is_named_and_datasets_do_without_it(cli, save, tmp_path, obstacle):
    save(obstacle, b"")
    file = save("a.xplane.pb", trace(2))
    done = cli("info", file)
    assert (done.status, done.err.count("\n")) == (1, 1)
    assert "XCOL_CACHE_DIR" in done.err
    assert cli("convert", file, "-o", tmp_path / "out").status == 0
    assert cli("top", tmp_path / "out", "--by=event", "--format=json").json[0]["count"] == 2
