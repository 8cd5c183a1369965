import pytest

import xcol
from tests.builders import (
    captured,
    cpu_op,
    event,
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
    xla_modules,
    xla_ops,
)
from tests.conftest import records
from xcol.answers.selection import answer_definitions
from xcol.views import library

STEPS = "SELECT step, start_ps, duration_ps, period_ps FROM steps ORDER BY step"
OP_STEPS = "SELECT step FROM ops ORDER BY start_ps"


def test_duration_and_period(query):
    trace = space(host(thread(*(step(5 + n, 10 * n, 10 * n + 8) for n in range(3)))))
    assert query(trace, STEPS) == [(5, 0, 8, 10), (6, 10, 8, 10), (7, 20, 8, None)]
    assert query(trace, "SELECT DISTINCT inferred_from FROM steps") == [(None,)]


def test_a_kernel_belongs_to_the_step_that_launched_it(query):
    launches = [event("launch", 10 * n + 1, 10 * n + 2, correlation_id=n) for n in range(2)]
    trace = space(
        host(
            thread(
                step(0, 0, 8), step(1, 10, 18), *launches, event("launch", 19, 20, correlation_id=9)
            )
        ),
        gpu(
            stream(
                kernel("a", 11, 30, correlation_id=0),
                kernel("a", 30, 45, correlation_id=1),
                kernel("b", 45, 46, correlation_id=9),
            )
        ),
    )
    assert query(trace, OP_STEPS) == [(0,), (1,), (None,)]
    assert query(trace, STEPS) == [(0, 11, 19, 19), (1, 30, 15, None)]


def test_links_lead_from_a_tpu_module_through_a_runtime_thread_to_the_marker(query):
    asked = [event("Execute", 10 * n + 1, 10 * n + 2, _pt=7, _p=n) for n in range(2)]
    issued = [event("Issue", 50 + 10 * n, 58 + 10 * n, _ct=7, _c=n) for n in range(2)]
    enqueued = [
        event("Enqueue", 52 + 10 * n, 53 + 10 * n, _pt=12, _p=2**64 - 1 - n) for n in range(2)
    ]
    modules = [event("jit_f(7)", 100 * n + 100, 100 * n + 190, _ct=12, _c=-1 - n) for n in range(2)]
    trace = space(
        host(
            thread(step(3, 0, 8), step(4, 10, 18), step(5, 20, 500), *asked),
            line("runtime", *issued, *enqueued),
        ),
        tpu(xla_modules(*modules), xla_ops(tpu_op("a", 101, 150), tpu_op("a", 201, 250))),
    )
    assert query(trace, OP_STEPS) == [(3,), (4,)]
    assert query(trace, "SELECT step, duration_ps FROM device_steps ORDER BY 1") == [
        (3, 90),
        (4, 90),
    ]


def test_queued_cpu_runs_belong_to_the_steps_that_dispatched_them(query):
    dispatches = [
        event("CommonPjRtLoadedExecutable::ExecutePrepare", 10 * n + 1, 10 * n + 2)
        for n in range(3)
    ]
    runs = [cpu_op("dot", 5 + 40 * n, 40 + 40 * n, run_id=n) for n in range(3)]
    trace = space(
        host(
            thread(*(step(n, 10 * n, 10 * n + 8) for n in range(3)), *dispatches),
            line("worker", *runs),
        )
    )
    assert query(trace, OP_STEPS) == [(0,), (1,), (2,)]
    assert query(trace, STEPS) == [(0, 5, 35, 40), (1, 45, 35, 40), (2, 85, 35, None)]


def test_without_links_an_op_belongs_to_the_marker_that_it_starts_in(query):
    trace = space(
        host(thread(step(0, 0, 10), step(1, 20, 30))),
        gpu(stream(kernel("a", 2, 14), kernel("a", 15, 16), kernel("a", 21, 25))),
    )
    assert query(trace, OP_STEPS) == [(0,), (None,), (1,)]
    assert query(trace, STEPS) == [(0, 2, 12, 19), (1, 21, 4, None)]


def test_a_step_lasts_as_long_as_its_longest_device(query):
    trace = space(
        gpu(stream(kernel("a", 0, 5, group_id=0))),
        gpu(stream(kernel("a", 50, 57, group_id=0)), number=1),
    )
    assert query(trace, "SELECT step, duration_ps, inferred_from FROM steps") == [
        (0, 7, "group_id")
    ]


def test_a_group_takes_the_number_of_its_marker(query):
    marker = event("train", 0, 9, step_num=100, group_id=1, _r=1)
    trace = space(
        host(thread(marker)),
        gpu(stream(kernel("init", 0, 1, group_id=0), kernel("a", 2, 5, group_id=1))),
    )
    assert query(trace, "SELECT step, duration_ps, inferred_from FROM steps") == [(100, 3, None)]


def module_runs(platform):
    starts = (10, 20, 30)
    if platform == "tpu":
        modules = [event("jit_f(7)", at, at + 8) for at in starts]
        return tpu(
            xla_modules(event("jit_init(1)", 0, 9), *modules),
            xla_ops(tpu_op("init", 0, 9), *(tpu_op("a", at, at + 8) for at in starts)),
        )
    ops = [cpu_op("init", 0, 9, program_id=1, hlo_module="jit_init")]
    for at in starts:
        own = {"run_id": at} if platform == "cpu" else {}
        ops += [
            cpu_op(name, at + 2 * n, at + 2 * n + 2, **own)
            for n, name in enumerate(("loop", "loop", "once", "loop"))
        ]
    return host(thread(*ops)) if platform == "cpu" else gpu(stream(*ops))


@pytest.mark.parametrize("platform", ["tpu", "gpu", "cpu"])
def test_without_markers_runs_of_the_main_module_are_the_steps(query, platform):
    trace = space(module_runs(platform))
    assert query(trace, STEPS) == [(0, 10, 8, 10), (1, 20, 8, 10), (2, 30, 8, None)]
    assert "module" in query(trace, "SELECT DISTINCT inferred_from FROM steps")[0][0]
    assert query(trace, "SELECT DISTINCT step FROM ops ORDER BY 1") == [(0,), (1,), (2,), (None,)]


def test_the_steps_line_of_a_tpu_comes_before_its_modules(query):
    trace = space(
        tpu(
            line("Steps", event("0", 0, 20)),
            xla_modules(event("f(7)", 0, 9), event("f(7)", 10, 19)),
            xla_ops(tpu_op("a", 10, 19)),
        )
    )
    assert query(trace, STEPS) == [(0, 0, 20, None)]


@pytest.mark.parametrize(
    ("markers", "expected"),
    [
        ([step(0, 0, 50), step(1, 50, 90), step(0, 95, 999, "eval")], [(0, 0), (1, 50)]),
        ([step(7, 0, 50), step(0, 10, 20), step(8, 50, 90)], [(7, 0), (8, 50)]),
        ([step(5, 0, 9), step(6, 10, 19), step(5, 20, 29)], [(0, 0), (1, 10), (2, 20)]),
    ],
    ids=["two series", "nested", "numbers repeat"],
)
def test_each_step_has_one_number(query, markers, expected):
    assert (
        query(space(host(thread(*markers))), "SELECT step, start_ps FROM steps ORDER BY 1")
        == expected
    )


def test_a_trace_without_steps_says_so():
    with pytest.warns(xcol.XcolWarning, match="has no steps"):
        assert xcol.open(space(gpu(stream(kernel("a", 0, 1))))).steps().fetchall() == []


def test_median_p95_and_outliers():
    lengths = [900, *[100] * 20]
    starts = [sum(lengths[:n]) + 10 * n for n in range(21)]
    markers = [
        step(n, at, at + length) for n, (at, length) in enumerate(zip(starts, lengths, strict=True))
    ]
    rows = records(xcol.open(space(host(thread(*markers)))).steps())
    assert [row["step"] for row in rows if row["is_outlier"]] == [0]
    assert {(row["median_ps"], row["p95_ps"], row["step_time_ps"]) for row in rows} == {
        (100, 100, 110)
    }


def waiting(waits):
    markers = [step(n, 1000 * n, 1000 * n + 900) for n in range(len(waits))]
    ops = [cpu_op("all-reduce.1", 1000 * n, 1000 * n + wait) for n, wait in enumerate(waits)]
    return space(host(thread(*markers), line("worker", *ops)))


@pytest.mark.parametrize(
    ("fast", "slow", "expected"),
    [
        (
            [100, 600, 104, 98, 101],
            [103, 100, 99, 102, 100],
            [None, ("slow", 500), None, None, None],
        ),
        ([400] * 3, [100] * 3, [("slow", 300)] * 3),
        ([100, 300, 200, 400, 150], [300, 100, 350, 200, 250], [None] * 5),
    ],
    ids=["once", "always", "within the spread"],
)
def test_the_straggler_is_the_host_that_waits_least(save, tmp_path, fast, slow, expected):
    save("fast.xplane.pb", waiting(fast))
    save("slow.xplane.pb", waiting(slow))
    rows = xcol.open(tmp_path).steps().select("straggler, straggler_wait_ps").fetchall()
    assert [row if row[0] else None for row in rows] == expected


def test_hosts_without_step_numbers_match_on_overlap(save, tmp_path):
    ms = 10**9

    def capture(start_ms, lengths):
        modules = [
            event("jit_f(7)", 10 * n * ms, (10 * n + length) * ms)
            for n, length in enumerate(lengths)
        ]
        return space(
            tpu(xla_modules(*modules), xla_ops(tpu_op("a", 0, 1))),
            captured(10**18 + start_ms * 10**6),
        )

    save("a.xplane.pb", capture(0, [5, 5, 5]))
    save("b.xplane.pb", capture(11, [7, 8]))
    rows = xcol.open(tmp_path).steps().select("step, hosts, duration_ps").fetchall()
    assert rows == [(0, 1, 5 * ms), (1, 2, 7 * ms), (2, 2, 8 * ms)]


def test_a_core_that_missed_the_first_run_keeps_in_step(query):
    def core(number, starts):
        modules = [event("jit_f(7)", at, at + 8) for at in starts]
        return tpu(xla_modules(*modules), xla_ops(tpu_op("a", 11, 12)), number=number)

    trace = space(core(0, [0, 10, 20]), core(1, [11, 21]), core(2, [1, 11]))
    assert query(
        trace, "SELECT list(step ORDER BY step) FROM device_steps GROUP BY device ORDER BY device"
    ) == [([0, 1, 2],), ([1, 2],), ([0, 1],)]


def test_the_host_tells_a_gpus_runs_apart_where_its_ops_do_not(query):
    times = [100 * run + 10 * turn for run in range(3) for turn in range(4)]
    runs = [event("jit_f:XLA GPU module", 100 * run, 100 * run + 50) for run in range(3)]
    trace = space(
        host(thread(*runs, *(event("launch", at, at + 1, correlation_id=at) for at in times))),
        gpu(stream(*(cpu_op("loop", at + 60, at + 65, correlation_id=at) for at in times))),
    )
    assert query(trace, STEPS) == [(0, 60, 35, 100), (1, 160, 35, 100), (2, 260, 35, None)]


def test_time_per_step_leaves_out_warm_up_but_not_work_between_steps():
    kernels = [kernel("gemm", 0, 1000), kernel("save", 3000, 3500)]
    for at in (2000, 2020):
        kernels += [kernel("gemm", at, at + 10), kernel("copy", at + 15, at + 18)]
    trace = space(host(thread(step(0, 2000, 2012), step(1, 2020, 2032))), gpu(stream(*kernels)))
    rows = xcol.open(trace).top().select("name, self_ps, self_ps_per_step").fetchall()
    assert rows == [("gemm", 1020, 10), ("save", 500, 0), ("copy", 6, 3)]


def test_a_part_that_is_skipped_declares_its_true_columns():
    catalog = xcol.open(space(host())).catalog()
    parts = (read() for read in (library.from_folder("parts") | answer_definitions()).values())
    conditional = [part for part in parts if part.condition]
    assert conditional
    for part in conditional:
        rows = catalog.sql(part.sql)
        assert list(part.declared_types.items()) == list(
            zip(rows.columns, map(str, rows.types), strict=True)
        )
        assert not rows.fetchall()
