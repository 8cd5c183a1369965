import subprocess
import sys

import pytest

import xcol
from tests.builders import event, host, space, tpu, tpu_op, xla_modules, xla_ops
from tests.conftest import records

OPS = {"fusion.1": ("dense", 300, 10), "fusion.2": ("norm", 100, 20)}


def run(ops=OPS, steps=6, cores=1, pause=0, jitter=0, **notes):
    """`ops` gives each op's scope, length and source line."""
    modules, events, at = [], [], 0
    for number in range(steps):
        began = at
        for name, (scope, length, line_number) in ops.items():
            length += jitter * (number % 3 - 1)
            events.append(
                tpu_op(
                    name,
                    at,
                    at + length,
                    tf_op=f"jit(f)/{scope}/op:",
                    source=f"model.py:{line_number}",
                    shape_with_layout="f32[8]{0}",
                )
            )
            at += length
        modules.append(event("jit_f(7)", began, at))
        at += pause
    return space(
        *(tpu(xla_modules(*modules), xla_ops(*events), number=core) for core in range(cores)),
        **notes,
    )


@pytest.fixture
def diff(cli, save):
    return lambda base, new, *options: cli(
        "diff", save("base/a.xplane.pb", base), save("new/a.xplane.pb", new), *options
    )


def changes(base, new, **options):
    rows = xcol.open(base).diff(xcol.open(new), **options)
    return rows.select("name, status, change_ps_per_step").fetchall()


def test_renumbered_ops_and_shifted_lines_are_no_change(diff):
    recompiled = run({"fusion.31": ("dense", 300, 20), "fusion.1": ("norm", 100, 30)})
    assert changes(run(), recompiled) == [("fusion.1", "same", 0), ("fusion.31", "same", 0)]
    assert diff(run(), recompiled, "--fail-above", 0).status == 0


def test_other_numbers_of_steps_and_devices_are_no_change():
    assert {status for _, status, _ in changes(run(), run(steps=9, cores=4))} == {"same"}


def test_ops_are_ranked_by_change_with_the_new_and_the_vanished():
    new = run({"fusion.1": ("dense", 330, 10), "sort": ("topk", 500, 40)})
    assert changes(run(), new) == [
        ("sort", "new", 500),
        ("fusion.2", "vanished", -100),
        ("fusion.1", "slower", 30),
    ]
    assert changes(run(), new, by="category") == [("loop fusion", "slower", 430)]


def test_like_ops_are_one_group_unless_their_sources_tell_them_apart():
    base = run({"a": ("dense", 100, 10), "b": ("dense", 200, 20)})
    assert changes(base, run({"c": ("dense", 150, 10), "d": ("dense", 200, 20)})) == [
        ("c", "slower", 50),
        ("d", "same", 0),
    ]
    assert changes(base, run({"c": ("dense", 150, 20), "d": ("dense", 200, 30)})) == [
        ("d", "slower", 50)
    ]


def test_a_change_within_the_spread_is_noise(diff):
    base, new = (run({"a": ("dense", length, 10)}, jitter=60) for length in (300, 330))
    assert changes(base, new) == [("a", "noise", 30)]
    assert diff(base, new, "--fail-above", 5).status == 0


@pytest.mark.parametrize(("pause", "status"), [(0, 0), (80, 0), (81, 3)])
def test_a_wait_between_steps_counts(diff, pause, status):
    assert diff(run(), run(pause=pause), "--fail-above", "20%").status == status


def test_summary():
    rows = records(xcol.open(run()).diff(xcol.open(run(steps=8, pause=100)), summary=True))
    assert [(row["figure"], row["base"], row["new"]) for row in rows] == [
        ("step_time_ps", 400, 500),
        ("busy_ps", 400, 400),
        ("exposed_collective_ps", 0, 0),
        ("peak_bytes", None, None),
        ("steps", 6, 8),
    ]


@pytest.mark.parametrize(
    ("poor", "cause"),
    [
        (run(steps=3), "too few steps"),
        (space(host()), "too few steps"),
        (run(warnings=["12 GPU events dropped"]), "lacks events"),
    ],
    ids=["three steps", "nothing", "dropped"],
)
def test_the_guard_never_passes_for_lack_of_data(diff, poor, cause):
    for sides in ((poor, run()), (run(), poor)):
        finished = diff(*sides, "--fail-above", 50)
        assert finished.status == 1
        assert cause in finished.err


def test_two_runs_of_one_source(cli, save, tmp_path):
    save("a/h.xplane.pb", run())
    save("b/h.xplane.pb", run(pause=400))
    assert "--base-run" in cli("diff", tmp_path, tmp_path).err
    assert (
        cli(
            "diff", tmp_path, tmp_path, "--base-run", "a", "--new-run", "b", "--fail-above", 50
        ).status
        == 3
    )


def test_the_added_sort_of_the_samples(cli, samples):
    sides = samples / "traces/jax-cpu-base", samples / "traces/jax-cpu-slow"
    first = cli("diff", *sides, "--format", "json").json[0]
    assert (first["name"], first["scope"], first["source"]) == ("sort.0", "layer2", "train.py:25")
    assert cli("diff", *sides, "--fail-above", 20).status == 3


@pytest.mark.parametrize("layout", ["table", "json"])
def test_the_verdict_stands_if_nobody_reads_the_rows(save, layout):
    sides = save("base/a.xplane.pb", run()), save("new/a.xplane.pb", run(pause=400))
    command = [sys.executable, "-m", "xcol", "diff", *sides, "--fail-above=5", f"--format={layout}"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as child:
        child.stdout.close()
        assert child.stderr.read().startswith(b"fail: ")
        assert child.wait(60) == 3
