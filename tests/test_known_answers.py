"""Answers on the samples that come from XProf 2.24.4 or from how each was captured."""

from decimal import Decimal

import pytest

import xcol
from tests.conftest import records

US, MS = 10**6, 10**9


def shown(ps, unit, places):
    return f"{Decimal(ps) / unit:,.{places}f}"


@pytest.fixture
def sample(samples):
    opened = []

    def open_sample(name):
        opened.append(xcol.open(samples / "traces" / name))
        return opened[-1]

    yield open_sample
    for dataset in opened:
        dataset.close()


@pytest.fixture(scope="module")
def two_hosts(samples, tmp_path_factory):
    output = tmp_path_factory.mktemp("two-hosts") / "run.xcol"
    with xcol.convert(samples / "traces/jax-cpu-two-hosts", output, run_name="job") as dataset:
        yield dataset


def one(dataset, sql):
    (row,) = dataset.sql(sql).fetchall()
    return row


def test_tpu_op_time(sample):
    dataset = sample("tpu-v6e")
    (total,) = one(dataset, "SELECT sum(self_ps) FROM ops WHERE device LIKE '/device:%'")
    assert shown(total, US, 3) == "315,117,903.706"
    assert sum(row["self_ps"] for row in records(dataset.top())) == total


def test_tpu_ops_are_ranked_on_the_device_clock(sample):
    dataset = sample("tpu-v6e")
    by_span = "SELECT op FROM ops GROUP BY op ORDER BY sum(end_ps - start_ps) DESC LIMIT 4"
    ranked = [row["name"] for row in records(dataset.top())[:4]]
    assert ranked != [name for (name,) in dataset.sql(by_span).fetchall()]


@pytest.mark.parametrize(
    ("name", "op", "count", "self_us"),
    [
        ("tpu-v6e", "copy-done.4", 400, "77,773,215.731"),
        ("amd-mi300-conv", "input_transpose_fusion", 5, "1,950.960"),
    ],
)
def test_top_op(sample, name, op, count, self_us):
    dataset = sample(name)
    top = records(dataset.top())[0]
    assert (top["name"], top["count"], shown(top["self_ps"], US, 3)) == (op, count, self_us)
    in_view = "SELECT op, count(*), sum(self_ps) FROM ops GROUP BY op ORDER BY 3 DESC LIMIT 1"
    assert one(dataset, in_view) == (op, count, top["self_ps"])


def test_top_tensorflow_op_on_a_cpu(sample):
    top = records(sample("cpu-tensorflow").top())[0]
    assert top["name"].endswith("_2/strided_slice_grad/StridedSliceGrad")
    assert (top["count"], shown(top["self_ps"], US, 1)) == (30, "723,859.6")


def test_tpu_duty_cycle(sample):
    dataset = sample("tpu-v6e")
    (share,) = one(dataset, "SELECT sum(busy_ps) / sum(span_ps) FROM device_time")
    assert f"{share:.1%}" == "86.5%"
    assert dataset.devices().aggregate("sum(busy_ps) / sum(span_ps)").fetchall() == [(share,)]


@pytest.mark.parametrize(
    ("name", "allocator", "peak"),
    [
        ("tpu-v6e", "1", 21_492_671_104),
        ("nvidia-v100", "GPU_6_bfc", 6_210_111_488),
        ("nvidia-windows", "\0PU_0_bfc", 262_545_664),
    ],
)
def test_peak_memory(sample, name, allocator, peak):
    dataset = sample(name)
    answer = {row["allocator"]: row["peak_bytes"] for row in records(dataset.memory())}
    assert answer[allocator] == peak
    in_view = dataset.sql("SELECT allocator, max(bytes_in_use) FROM memory GROUP BY ALL")
    assert dict(in_view.fetchall()) == answer


@pytest.mark.parametrize(
    ("name", "count", "total_us"),
    [
        ("nvidia-v100", 1330, "29,690.748"),
        ("nvidia-windows", 109, "27,187.502"),
        ("amd-mi300-conv", 25, "3,586.493"),
        ("amd-mi300-attention", 105, "3,845.562"),
    ],
)
def test_kernel_totals(sample, name, count, total_us):
    dataset = sample(name)
    launches, total = one(dataset, "SELECT count(*), sum(duration_ps) FROM kernels")
    assert (launches, shown(total, US, 3)) == (count, total_us)
    names = {kernel for (kernel,) in dataset.sql("SELECT name FROM kernels").fetchall()}
    ranked = [row for row in records(dataset.top("kernel")) if row["name"] in names]
    assert sum(row["count"] for row in ranked) == count
    assert sum(row["self_ps"] for row in ranked) == total


def test_kernels_with_no_op_are_kept(sample):
    in_programs, total = one(
        sample("amd-mi300-attention"),
        """
        SELECT sum(self_ps) FILTER (hlo.name IS NOT NULL), sum(self_ps)
        FROM (FROM ops SEMI JOIN kernels USING (trace, event_id)) AS op
        LEFT JOIN hlo_instructions AS hlo ON (hlo.program_id, hlo.name) = (op.program_id, op.op)
        """,
    )
    assert (shown(in_programs, US, 3), shown(total, US, 3)) == ("3,763.002", "3,845.562")


def test_a_step_lasts_as_long_as_on_its_slowest_gpu(sample):
    dataset = sample("nvidia-v100")
    (step,) = records(dataset.steps())
    assert shown(step["duration_ps"], MS, 1) == shown(step["step_time_ps"], MS, 1) == "21.3"
    assert one(dataset, "SELECT duration_ps FROM steps") == (step["duration_ps"],)
    by_device = dict(dataset.sql("SELECT device, duration_ps FROM device_steps").fetchall())
    assert by_device["/device:GPU:6"] == step["duration_ps"]
    assert shown(by_device["/device:GPU:4"], MS, 1) == "19.9"
    (on_four,) = records(dataset.steps(device="GPU:4"))
    assert on_four["duration_ps"] == by_device["/device:GPU:4"]


def test_tpu_steps_are_inferred(sample):
    dataset = sample("tpu-v6e")
    counts = "SELECT device, count(*), count(inferred_from) FROM device_steps GROUP BY 1 ORDER BY 1"
    assert dataset.sql(counts).fetchall() == [(f"/device:TPU:{n}", 100, 100) for n in range(4)]
    assert one(dataset, "SELECT DISTINCT module FROM ops WHERE step IS NOT NULL") == ("jit_f",)
    assert [row["step"] for row in records(dataset.steps())] == list(range(100))


@pytest.mark.parametrize(
    ("name", "mean_us"), [("jax-cpu-base", "1,489.42"), ("jax-cpu-slow", "2,726.76")]
)
def test_mean_step(sample, name, mean_us):
    dataset = sample(name)
    for steps in dataset.sql("FROM steps"), dataset.steps():
        ((count, mean),) = steps.aggregate("count(*), avg(duration_ps)").fetchall()
        assert (count, shown(mean, US, 2)) == (20, mean_us)


def test_the_slow_run_adds_a_sort(sample):
    (sort,) = (row for row in records(sample("jax-cpu-slow").top()) if row["name"] == "sort.0")
    assert (sort["count"], shown(sort["self_ps"], US, 3)) == (40, "21,854.638")
    assert (sort["scope"], sort["source"].rpartition("/")[2]) == ("layer2", "train.py:25")
    assert one(sample("jax-cpu-base"), "SELECT count(*) FROM ops WHERE op = 'sort.0'") == (0,)


def test_two_hosts_are_one_run(two_hosts):
    counts = two_hosts.sql("SELECT run, host, count(*) FROM steps GROUP BY ALL ORDER BY ALL")
    assert counts.fetchall() == [("job", "rank0/vm", 10), ("job", "rank1/vm", 10)]
    starts = dict(two_hosts.sql("SELECT host, start_time_ns FROM traces").fetchall())
    assert starts["rank1/vm"] - starts["rank0/vm"] == 300_200_837


def test_the_late_host_is_the_straggler(two_hosts):
    waits = two_hosts.sql("""
        SELECT host, count(*), sum(self_ps) FROM ops
        WHERE category = 'all-reduce' AND is_collective GROUP BY host ORDER BY host
    """).fetchall()
    assert [(host, count, shown(ps, MS, 1)) for host, count, ps in waits] == [
        ("rank0/vm", 10, "321.1"),
        ("rank1/vm", 10, "20.0"),
    ]
    steps = records(two_hosts.steps())
    assert [(row["step"], row["hosts"]) for row in steps] == [(n, 2) for n in range(10)]
    assert steps[0]["straggler"] == "rank1/vm"
