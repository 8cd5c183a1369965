"""A command that is asked again prints what it did before, unless what it reads has changed."""

import subprocess
import sys

import pytest

import xcol
from tests.builders import space, tpu, tpu_op, xla_ops
from tests.conftest import TRAIN
from xcol.cli import replay
from xcol.dataset import Dataset

COMMANDS = ["info", "top", "steps", "devices", "memory", "roofline"]


@pytest.fixture(autouse=True)
def cache(monkeypatch, tmp_path):
    monkeypatch.setenv("XCOL_CACHE_DIR", str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.fixture
def queries(monkeypatch):
    """Has an item for each time that the views were needed."""
    calls, catalog = [], Dataset.catalog
    monkeypatch.setattr(
        Dataset, "catalog", lambda self, **filters: calls.append(1) or catalog(self, **filters)
    )
    return calls


def lasting(length, **notes):
    return space(tpu(xla_ops(tpu_op("a", 0, length))), **notes)


@pytest.mark.parametrize("command", COMMANDS)
@pytest.mark.parametrize("layout", ["table", "json"])
def test_a_repeat_is_the_same_without_a_query(cli, save, queries, command, layout):
    path = save("a.xplane.pb", lasting(5, warnings=["3 events dropped"]))
    first = cli(command, path, "--format", layout)
    assert "events_dropped" in first.out + first.err
    queries.clear()
    assert cli(command, path, "--format", layout) == first
    assert not queries


def test_a_repeat_loads_no_heavy_library(cli):
    out = cli("top", TRAIN).out
    script = f"""
import sys, xcol.cli.main
xcol.cli.main.main(["top", {str(TRAIN)!r}])
print({{"duckdb", "pyarrow", "rich"}} & set(sys.modules), end="")
"""
    command = [sys.executable, "-X", "utf8", "-c", script]
    assert subprocess.check_output(command, encoding="utf-8") == out + "set()"


def test_it_follows_the_dataset(cli, save, tmp_path):
    def top():
        return [(row["run"], row["self_ps"]) for row in cli("top", data, "--format", "json").json]

    data = tmp_path / "data"
    xcol.convert(save("one/a.xplane.pb", lasting(5)), data)
    assert top() == [("one", 5)]
    xcol.convert(save("one/a.xplane.pb", lasting(7)), data, overwrite=True)
    assert top() == [("one", 7)]
    xcol.convert(save("one/b.xplane.pb", lasting(1)), data)
    assert top() == [("one", 8)]
    xcol.convert(tmp_path / "one", data, run_name="named")
    assert top() == [("named", 8)]
    assert "Asked for" not in cli("info", data).out
    xcol.open(data).attach(save("config.pbtxt", b'name: "m" instance_group { gpus: 0 }'))
    assert "Asked for" in cli("info", data).out


def test_it_follows_the_question_the_terminal_and_the_code(cli, monkeypatch, queries):
    def is_worked_out(*options):
        queries.clear()
        assert cli("top", TRAIN, *options).status == 0
        return bool(queries)

    assert [is_worked_out(), is_worked_out(), is_worked_out("--limit", 2)] == [True, False, True]
    monkeypatch.setattr(replay, "appearance", lambda: (80, True))
    assert [is_worked_out(), is_worked_out()] == [True, False]
    monkeypatch.setattr(replay, "_code_stamps", list)
    assert [is_worked_out(), is_worked_out()] == [True, False]


def test_the_stamps_notice_an_edit(save, tmp_path):
    save("code/views/a.sql", b"")
    before = replay._code_stamps(str(tmp_path / "code"))
    save("code/views/a.sql", b"SELECT 1")
    assert replay._code_stamps(str(tmp_path / "code")) != before


def test_a_failure_is_not_kept(cli, queries):
    for _ in range(2):
        queries.clear()
        assert cli("top", TRAIN, "--device", "nope").status == 1
        assert queries


def test_a_damaged_or_unwritable_cache_changes_nothing(cli, cache, monkeypatch, tmp_path):
    data = xcol.convert(TRAIN, tmp_path / "data").folders[0].root
    first = cli("top", data)
    (kept,) = cache.rglob("*.json")
    kept.write_bytes(kept.read_bytes()[:99])
    assert cli("top", data) == first
    monkeypatch.setenv("XCOL_CACHE_DIR", str(kept / "below a file"))
    assert cli("top", data) == first
