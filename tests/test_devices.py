import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import xcol
from tests.builders import (
    cpu_op,
    event,
    field,
    gpu,
    host,
    kernel,
    line,
    space,
    stream,
    thread,
    tpu,
    tpu_op,
    xla_modules,
    xla_ops,
)
from tests.conftest import records

TIMES = "SELECT span_ps, busy_ps, idle_ps, collective_ps, exposed_collective_ps FROM device_time"


def test_a_collective_is_known_by_its_op_not_its_stream(query):
    trace = space(
        gpu(
            stream(kernel("matmul", 0, 10), kernel("ncclAllGather", 12, 14)),
            stream(kernel("ncclAllReduce", 5, 12)),
        )
    )
    assert query(trace, TIMES) == [(14, 14, 0, 9, 4)]


def test_the_loop_around_a_collective_does_not_hide_it(query):
    ops = (
        tpu_op("while", 0, 100, "while"),
        tpu_op("fusion", 0, 60),
        tpu_op("all-reduce", 60, 100, "all-reduce"),
    )
    assert query(space(tpu(xla_ops(*ops))), TIMES) == [(100, 100, 0, 40, 40)]


@settings(max_examples=15)
@given(
    st.lists(
        st.tuples(st.booleans(), st.integers(0, 30), st.integers(0, 10)), min_size=1, max_size=8
    )
)
def test_unions_equal_a_count_of_instants(query, kernels):
    streams = [
        stream(kernel("nccl" if collective else "gemm", at, at + length))
        for collective, at, length in kernels
    ]
    compute, talk = (
        {t for kind, at, length in kernels if kind is wanted for t in range(at, at + length)}
        for wanted in (False, True)
    )
    span = max(at + length for _, at, length in kernels) - min(at for _, at, _ in kernels)
    busy = len(compute | talk)
    assert query(space(gpu(*streams)), TIMES) == [
        (span, busy, span - busy, len(talk), len(talk - compute))
    ]


def test_the_span_covers_raw_lines_and_waits_are_part_of_busy_time(query):
    ops = (
        tpu_op("copy-done.1", 10, 40, "copy-done"),
        tpu_op("infeed", 40, 45, "infeed"),
        tpu_op("add", 50, 60),
    )
    trace = space(
        tpu(
            xla_modules(event("f(7)", 0, 70)),
            xla_ops(*ops),
            line("Framework Ops", event("x", 0, 999), id=-559038734),
        )
    )
    assert query(trace, "SELECT span_ps, busy_ps, wait_ps FROM device_time") == [(70, 45, 35)]


def test_selected_steps_set_the_span():
    modules = [event("f(7)", at, at + 8) for at in (0, 100, 110)]
    trace = space(
        tpu(xla_modules(*modules), xla_ops(*(tpu_op("a", at, at + 4) for at in (0, 100, 110))))
    )
    assert xcol.open(trace).devices(steps="1:").select("span_ps, busy_ps").fetchall() == [(18, 8)]


def test_an_unused_device_is_not_shown_as_idle(query):
    trace = space(gpu(stream(kernel("a", 0, 5))), gpu(number=1), host(thread(cpu_op("feed", 0, 9))))
    assert query(trace, "SELECT device FROM device_time") == [("/device:GPU:0",)]


def test_a_gap_names_its_neighbours_and_what_the_host_did(query):
    python = (
        event("loop", 0, 100),
        event("dispatch", 1, 3),
        event("read_batch", 12, 28),
        event("done", 41, 42),
    )
    trace = space(
        host(thread(*python)),
        gpu(
            stream(kernel("long", 0, 10), kernel("next", 30, 40), kernel("last", 50, 60)),
            stream(kernel("short", 2, 4)),
        ),
    )
    assert query(
        trace, "SELECT start_ps, duration_ps, op_before, op_after, host_event FROM gaps ORDER BY 1"
    ) == [
        (10, 20, "long", "next", "read_batch"),
        (40, 10, "next", "last", "loop"),
    ]


def allocator_event(at, in_use, address, size, op=None, allocator="GPU_0_bfc"):
    stats = {
        "allocator_name": allocator,
        "bytes_reserved": 5,
        "bytes_allocated": in_use,
        "bytes_available": 995 - in_use,
        "addr": address,
        "allocation_bytes": size,
    }
    return (
        event("MemoryAllocation", at, tf_op=op, shape="[8]", **stats)
        if op
        else event("MemoryDeallocation", at, **stats)
    )


def test_memory_peaks_and_what_is_alive_at_them():
    events = [
        allocator_event(1, 110, 1, 10, "weights"),
        allocator_event(2, 140, 2, 30, "scratch"),
        allocator_event(3, 110, 2, 30),
        allocator_event(4, 140, 2, 30, "logits"),
        allocator_event(5, 130, 1, 10),
        allocator_event(6, 7, 1, 7, "batch", allocator="cpu"),
    ]
    dataset = xcol.open(space(host(thread(*events)), gpu()))
    first, second = records(dataset.memory())
    assert (
        first["allocator"],
        first["peak_bytes"],
        first["capacity_bytes"],
        first["peak_at_ps"],
    ) == ("GPU_0_bfc", 145, 1000, 4)
    assert [(block["framework_op"], block["size_bytes"]) for block in first["alive"]] == [
        ("logits", 30),
        ("weights", 10),
    ]
    assert (second["allocator"], second["peak_bytes"]) == ("cpu", 12)
    assert dataset.memory(device="GPU:0").select("allocator").fetchall() == [("GPU_0_bfc",)]


def test_roofline():
    def access(space_number, size):
        return field(1, field(1, 1) + field(2, space_number) + field(3, size))

    second = 10**12
    ops = (
        tpu_op("dot", 0, 2 * second, flops=10**12, bytes_accessed=10**8),
        tpu_op(
            "add",
            2 * second,
            3 * second,
            flops=10**9,
            bytes_accessed=10**10,
            memory_access_breakdown=access(3, 9 * 10**9) + access(1, 10**9),
        ),
        tpu_op(
            "copy-start", 3 * second, 3 * second + 1, "copy-start", flops=0, bytes_accessed=10**10
        ),
    )
    trace = space(
        tpu(xla_ops(*ops), peak_teraflops_per_second=1.0, peak_hbm_bw_gigabytes_per_second=4.0)
    )
    rows = (
        xcol.open(trace)
        .roofline()
        .select("name, flops_share, bandwidth_share, intensity, bound, reason IS NULL")
    )
    assert rows.fetchall() == [
        ("dot", 0.5, 0.0125, 10_000, "compute", True),
        ("add", 0.001, 0.25, 0.1, "memory", True),
        ("copy-start", None, None, 0, None, False),
    ]


@pytest.mark.parametrize(
    ("answer", "reason"), [("roofline", "records no FLOPs"), ("memory", "no allocator reported")]
)
def test_what_a_trace_cannot_tell_is_said(answer, reason):
    dataset = xcol.open(space(gpu(stream(kernel("gemm", 0, 10)))))
    with pytest.warns(xcol.XcolWarning, match=reason):
        assert getattr(dataset, answer)().fetchall() == []
    assert dataset.sql("SELECT flops_share, reason LIKE '%no FLOPs%' FROM roofline").fetchall() == [
        (None, True)
    ]


def test_a_gpus_peak_follows_from_its_vendor_and_cores(query):
    v100 = {
        "clock_rate": 1_530_000,
        "core_count": 80,
        "compute_cap_major": 7,
        "compute_cap_minor": 0,
    }
    trace = space(gpu(device_vendor="Nvidia", **v100), gpu(number=1, **v100))
    assert query(trace, "SELECT peak_flops_per_second FROM device_info ORDER BY device") == [
        (80 * 1.53e9 * 1024,),
        (None,),
    ]
