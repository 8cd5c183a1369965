"""Which traces form a run, and what runs and hosts are called."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

import xcol
from tests.builders import space, tpu, tpu_op, xla_ops
from tests.test_discovery import trace
from xcol.store.runs import name_traces

EPOCH_NS = 1_700_000_000 * 10**9
HOUR = 3600
T0, T2, LATER = "2024_01_01_10_00_00", "2024_01_01_10_00_02", "2024_01_01_11_00_00"
P = "plugins/profile"


def at(second, events=1):
    """A capture of one second; None has no wall clock."""
    return trace(events, None if second is None else EPOCH_NS + int(second * 10**9))


def names(dataset):
    return sorted(dataset.sql("SELECT run, host FROM traces").fetchall())


# Each file: the second of its capture, its run and its host.
LAYOUTS = {
    "a profile folder is one run whatever the clocks say": {
        f"{P}/tuned/a.b_8470": (0, "tuned", "a.b_8470"),
        f"{P}/tuned/c": (HOUR, "tuned", "c"),
    },
    "named profile folders stay apart": {
        f"{P}/one/a": (0, "one", "a"),
        f"{P}/two/b": (0, "two", "b"),
    },
    "XProf's name holds the folders below the log folder": {
        f"job/train/{P}/{T0}/a": (0, f"job/train/{T0}", "a"),
    },
    "ranks with their own log folders": {
        f"rank0/{P}/{T0}/vm": (0, f"rank0/{T0}", "vm"),
        f"rank1/{P}/{T0}/vm": (0, f"rank1/{T0}", "vm"),
    },
    "hosts in timestamp folders two seconds apart": {
        f"{P}/{T0}/a": (0, T0, "a"),
        f"{P}/{T2}/b": (2, T0, "b"),
        f"{P}/{LATER}/a": (HOUR, LATER, "a"),
    },
    "timestamp folders without clocks": {
        f"{T0}/a": (None, T0, "a"),
        f"{T2}/b": (None, T0, "b"),
        f"{LATER}/c": (None, LATER, "c"),
    },
    "timestamp folders of which one has a clock": {
        f"{T0}/a": (7 * HOUR, T0, "a"),
        f"{T2}/b": (None, T0, "b"),
    },
    "one host captures twice in quick succession": {
        f"{P}/{T0}/a": (0, T0, "a"),
        f"{P}/{T2}/a": (2, T2, "a"),
    },
    "hosts of one name capture at once": {
        f"{P}/{T0}/vm": (0, T0, f"{T0}/vm"),
        f"{P}/{T2}/vm": (0.3, T0, f"{T2}/vm"),
    },
    "files of one folder": {"x/a": (0, "x", "a"), "x/b": (1.5, "x", "b"), "x/c": (None, "x", "c")},
    "before and after": {
        "x/before": (0, "x/before", "before"),
        "x/after": (HOUR, "x/after", "after"),
        "x/unknown": (None, "x/unknown", "unknown"),
    },
    "folders of one name": {"a/x/vm": (0, "a/x", "vm"), "b/x/vm": (0, "b/x", "vm")},
    "a folder that only looks like a time": {
        "0000_99_99_99_99_99/a": (None, "0000_99_99_99_99_99", "a")
    },
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_runs_and_hosts(save, tmp_path, layout):
    for name, (second, _, _) in LAYOUTS[layout].items():
        save(f"logs/{name}.xplane.pb", at(second))
    expected = sorted((run, host) for _, run, host in LAYOUTS[layout].values())
    assert names(xcol.convert(tmp_path / "logs", tmp_path / "out")) == expected
    assert names(xcol.open(tmp_path / "logs")) == expected


def test_the_log_folder_is_the_one_that_was_named(save, tmp_path):
    file = save(f"logs/train/{P}/{T0}/a.xplane.pb", at(0))
    for source in (file, file.parent, tmp_path / "logs/train"):
        assert names(xcol.open(source)) == [(T0, "a")]
    for source in (tmp_path / "logs", tmp_path / "logs/**/*.xplane.pb"):
        assert names(xcol.open(source)) == [(f"train/{T0}", "a")]


def test_a_run_keeps_its_name_as_the_dataset_grows(save, tmp_path):
    save(f"one/{P}/{T0}/a.xplane.pb", at(0))
    save(f"two/{P}/{LATER}/a.xplane.pb", at(HOUR))
    xcol.convert(tmp_path / "one", tmp_path / "out")
    assert names(xcol.convert(tmp_path / "two", tmp_path / "out")) == [(T0, "a"), (LATER, "a")]


@pytest.mark.parametrize(
    ("name", "host"), [("trace.pb", "trace"), ("HOST.XPLANE.PB", "HOST"), ("a.b.org", "a.b.org")]
)
def test_the_host_is_the_file_name_less_its_suffix(save, name, host):
    assert names(xcol.open(save(f"x/{name}", at(0)))) == [("x", host)]


def test_runs_an_hour_apart_are_never_added_together(save, tmp_path):
    save("x/before.xplane.pb", at(0, events=2))
    save("x/after.xplane.pb", at(HOUR, events=3))
    totals = xcol.open(tmp_path / "x").top(by="event").select("run, count").fetchall()
    assert totals == [("x/after", 3), ("x/before", 2)]


def test_info_points_out_overlap_and_run_name_joins_the_runs(cli, save, tmp_path):
    save(f"logs/rank0/{P}/{T0}/vm.xplane.pb", at(0))
    save(f"logs/rank1/{P}/{T2}/vm.xplane.pb", at(0.5))
    save(f"other/{P}/{LATER}/vm.xplane.pb", at(HOUR))
    out = tmp_path / "out"
    cli("convert", tmp_path / "logs", tmp_path / "other", "-o", out)
    overlaps = {row["run"]: row["overlaps_runs"] for row in cli("info", out, "--format=json").json}
    assert overlaps == {f"rank0/{T0}": [f"rank1/{T2}"], f"rank1/{T2}": [f"rank0/{T0}"], LATER: []}
    assert "--run-name" in cli("info", out).out

    assert cli("convert", tmp_path / "logs", "-o", out, "--run-name", "job").status == 0
    assert names(xcol.open(out)) == [(LATER, "vm"), ("job", "rank0/vm"), ("job", "rank1/vm")]
    assert "--run-name" not in cli("info", out).out


def test_the_two_sample_ranks_line_up_on_the_wall_clock(samples, tmp_path):
    dataset = xcol.convert(samples / "traces/jax-cpu-two-hosts", tmp_path, run_name="job")
    assert names(dataset) == [("job", "rank0/vm"), ("job", "rank1/vm")]
    query = "SELECT max(start_time_ns) - min(start_time_ns) FROM traces"
    assert dataset.sql(query).fetchall() == [(300_200_837,)]


FOLDERS = st.lists(st.sampled_from(["a", "b", "a#2", P, T0, T2]), max_size=3)
FILES = st.tuples(
    FOLDERS,
    st.sampled_from(["a", "a#2", "b"]),
    st.sampled_from([None, EPOCH_NS, EPOCH_NS + 2 * 10**9, EPOCH_NS + HOUR * 10**9]),
    st.sampled_from([None, None, "a", T0]),
)


@given(st.lists(FILES, min_size=1, max_size=12), st.randoms())
def test_names_are_unique_and_do_not_depend_on_order(files, random):
    manifests = [
        {
            "trace": str(place),
            "path": "/".join(["", "logs", *folders, f"{host}.xplane.pb"]),
            "log_folder": "/logs",
            "start_time_ns": start,
            "stop_time_ns": None,
            "run_name": run_name,
        }
        for place, (folders, host, start, run_name) in enumerate(files)
    ]
    named = name_traces(manifests)
    assert len(set(named.values())) == len(files)
    random.shuffle(manifests)
    assert name_traces(manifests) == named


@pytest.mark.filterwarnings("error")
def test_a_filter_may_be_a_generator(save):
    paths = [save(f"{run}/a.xplane.pb", space(tpu(xla_ops(tpu_op("f", 0, 5))))) for run in "xy"]
    chosen = xcol.open(paths).top(run=(run for run in "x"))
    assert chosen.select("run, self_ps").fetchall() == [("x", 5)]
