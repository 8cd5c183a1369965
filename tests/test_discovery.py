"""What a source can be."""

import gzip
import io
import os
import re
import sys
import threading
from pathlib import Path

import pytest

import xcol
from tests.builders import captured, event, host, space, thread
from xcol import limits

posix_only = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX names or calls")
AWKWARD_NAMES = [
    "with spaces",
    "it's",
    "run[1]",
    "trace=x",
    "name=x",
    "café 日本",
    "100%41 {a,b} #1 -- $HOME",
    pytest.param('say "hi"', marks=posix_only),
    pytest.param("a*b?", marks=posix_only),
    pytest.param("C:\\logs", marks=posix_only),
    pytest.param("C:\\logs[1]", marks=posix_only),
    pytest.param("two\nlines", marks=posix_only),
]


def trace(events=1, start_ns=None, stop_ns=None):
    """A trace that its number of events tells from others."""
    clock = [] if start_ns is None else [captured(start_ns, stop_ns)]
    return space(host(thread(*(event("work", 10 * n, 10 * n + 7) for n in range(events)))), *clock)


def counts(source):
    """The number of events that can be read of each trace."""
    with xcol.open(source) as dataset:
        query = "SELECT count(event_id) FROM traces LEFT JOIN events USING (trace) GROUP BY trace"
        return sorted(count for (count,) in dataset.sql(query).fetchall())


def test_folders_are_searched_to_any_depth_for_traces_alone(save, tmp_path):
    run = "logs/a/b/plugins/profile/run"
    save(f"{run}/one.xplane.pb", trace(1))
    save(f"{run}/two.xspace.pb", trace(2))
    save("logs/three.xplane.pb.gz", gzip.compress(trace(3)))
    save("logs/FOUR.XPLANE.PB", trace(4))
    save("logs/folder.xplane.pb/five.xplane.pb", trace(5))
    for other in ("a.overview_page.pb", "a.hlo_proto.pb", "a.trace.json.gz", "._one.xplane.pb"):
        save(f"{run}/{other}", b"not a trace")
    assert counts(tmp_path / "logs") == [1, 2, 3, 4, 5]
    assert counts(tmp_path / run / "*") == counts(tmp_path / run / "*.pb") == [1, 2]


@pytest.mark.parametrize(
    ("pattern", "expected"),
    [
        ("r[1]/*.xplane.pb", [1]),
        ("r?/*.xplane.pb", [2, 3]),
        ("r[12]", [2, 3]),
        ("**/b.xplane.pb", [3]),
        ("r2/*.bin", [4]),
        ("r2/trace.pb", [5]),
    ],
)
def test_globs_and_files_named_outright(save, tmp_path, monkeypatch, pattern, expected):
    names = "r[1]/a.xplane.pb", "r1/a.xplane.pb", "r2/b.xplane.pb", "r2/c.bin", "r2/trace.pb"
    for events, name in enumerate(names, 1):
        save(name, trace(events))
    monkeypatch.chdir(tmp_path)
    assert counts(pattern) == counts(tmp_path / pattern) == expected


@posix_only
def test_a_file_reached_in_several_ways_is_one_trace(save, tmp_path):
    file = save("logs/run/a.xplane.pb", trace(2))
    (tmp_path / "logs/latest").symlink_to("run")
    (tmp_path / "logs/run/loop").symlink_to("..")
    sources = [tmp_path / "logs", file, file.as_uri(), tmp_path / "logs/latest/../run"]
    assert xcol.open(sources).sql("SELECT run FROM traces").fetchall() == [("run",)]


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("logs", "logs holds no trace"),
        ("logs/*", "holds no trace"),
        ("absent", "absent does not exist"),
        ("absent/*.pb", "matches nothing"),
        ("logs/notes.txt/below", "does not exist"),
        ("", "an empty path"),
        ("a\0b", "NUL"),
        ("nosuchscheme://me:hunter2@place/logs", "nosuchscheme://place/logs cannot be opened"),
        ("simplecache::memory://me:hunter2@place/logs", "chained URL"),
    ],
)
def test_a_source_without_traces_says_why(cli, save, tmp_path, monkeypatch, source, message):
    save("logs/notes.txt", b"text")
    monkeypatch.chdir(tmp_path)
    for done in cli("info", source), cli("convert", source, "-o", "out"):
        assert (done.status, done.err.count("\n")) == (1, 1)
        assert message in done.err
        assert "hunter2" not in done.err
    assert os.listdir() == ["logs"]


def test_one_bad_file_among_good_ones(cli, save, tmp_path):
    save("logs/a.xplane.pb", trace(1))
    save("logs/bad.xplane.pb", trace(2)[:-3])
    save("logs/c.xplane.pb", trace(3))
    done = cli("convert", tmp_path / "logs", tmp_path / "absent", "-o", tmp_path / "out")
    assert (done.status, done.err.count("\n")) == (1, 2)
    assert "bad.xplane.pb" in done.err
    assert "absent does not exist" in done.err
    assert counts(tmp_path / "out") == [1, 3]
    for _ in range(2):  # the second time, the good ones are in the cache
        done = cli("top", tmp_path / "logs", "--by", "event")
        assert (done.status, done.out) == (1, "")
        assert "bad.xplane.pb" in done.err


@pytest.mark.parametrize("name", AWKWARD_NAMES)
def test_awkward_characters_in_source_dataset_and_cache(cli, save, tmp_path, monkeypatch, name):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("XCOL_CACHE_DIR", f"cache/{name}")
    save(f"{name}/{name}.xplane.pb", trace(2))
    save(f"{name}/other.xplane.pb", trace(3))
    assert cli("convert", name, "-o", f"out/{name}").status == 0
    # What the names would match as patterns.
    for decoy in ("run1", "axxbx"):
        save(f"{decoy}/{decoy}.xplane.pb", trace(9))
        for file in Path("out", name).rglob("*.parquet"):
            save(Path("out", decoy, file.parent.name, file.name), file.read_bytes())
    query = "SELECT run, host, count(*) AS n FROM events GROUP BY ALL ORDER BY n"
    expected = [{"run": name, "host": name, "n": 2}, {"run": name, "host": "other", "n": 3}]
    for source in (name, f"out/{name}"):
        assert cli("sql", source, query, "--format", "json").json == expected
        assert cli("top", source, "--by", "event", "--format", "json").json[0]["count"] == 5


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux allows such names")
def test_a_source_whose_name_is_not_utf8(save, tmp_path):
    save(os.fsdecode(b"logs/a\xff.xplane.pb"), trace(1))
    save(os.fsdecode(b"logs/a\xfe.xplane.pb"), trace(2))
    xcol.convert(tmp_path / "logs", tmp_path / "out")
    assert counts(tmp_path / "logs") == counts(tmp_path / "out") == [1, 2]


@posix_only
def test_a_pipe_is_read_once_and_never_from_the_cache(tmp_path):
    pipe = tmp_path / "pipe"
    os.mkfifo(pipe)
    for events in (2, 3):
        threading.Thread(target=pipe.write_bytes, args=[trace(events)], daemon=True).start()
        assert counts(pipe) == [events]


def test_an_open_file_is_not_taken_for_a_list_of_sources():
    with pytest.raises(xcol.XcolError, match="Give its path, or its bytes"):
        xcol.open(io.BytesIO(trace()))


def test_reading_leaves_the_users_folder_alone(cli, save):
    file = save("logs/a.xplane.pb", trace())
    assert cli("info", file.parent).status == 0
    assert list(file.parent.iterdir()) == [file]


def test_the_samples_convert_with_their_known_counts(cli, samples, tmp_path):
    assert cli("convert", samples / "traces", "-o", tmp_path).status == 0
    query = "SELECT run, count(*), sum(duration_ps) FROM events GROUP BY run, trace"
    found = {run: rest for run, *rest in xcol.open(tmp_path).sql(query).fetchall()}
    readme = (samples / "traces/README.md").read_text(encoding="utf-8")
    known = re.findall(r"\| `(.+)` \| ([\d,]+) \| [\d,]+ \| ([\d,]+) \|", readme)
    assert (len(found), len(known)) == (11, 7)
    for run, *numbers in known:
        assert found[run] == [int(number.replace(",", "")) for number in numbers]
    assert found["jax-cpu-riegeli"][0] == 2779
    assert {f"jax-cpu-two-hosts/rank{n}/2027_01_02_17_00_20" for n in (0, 1)} < found.keys()


def test_the_docs_state_every_limit():
    page = (Path(__file__).parent.parent / "docs/sources.md").read_text(encoding="utf-8")
    units = {"": 1, "MiB": 2**20, "GiB": 2**30}
    rows = re.findall(r"\| `([A-Z_]+)` \| ([\d,]+) ?(\w*) \|", page.partition("## Limits")[2])
    stated = {name: int(number.replace(",", "")) * units[unit] for name, number, unit in rows}
    names = [name for name in vars(limits) if name.isupper() and name not in ("MIB", "GIB")]
    assert stated == {name: getattr(limits, name) for name in names}
