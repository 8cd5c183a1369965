"""Every query of docs/cookbook.md, on one job that ran on a TPU, on a GPU and on a CPU.

Each run has hosts `a` and `b`, and three steps 100 apart. In a step, in units of the run's pace:

    dot.1 0-20, tanh.1 20-23, (load_batch) 23-35, dot.2 35-65, all-reduce 65-85 (on b, 65-75)

In step 2, dot.2 takes 9 longer. To check a new recipe, add its heading to ANSWERS.
"""

import re
from pathlib import Path
from typing import NamedTuple
from unittest.mock import ANY

import pytest

import xcol
from tests import test_attach as attached
from tests.builders import (
    HloProto,
    captured,
    cpu_op,
    event,
    gpu,
    host,
    kernel,
    line,
    programs,
    space,
    step,
    stream,
    thread,
    tpu,
    tpu_op,
    xla_modules,
    xla_ops,
)

COOKBOOK = (Path(__file__).parent.parent / "docs" / "cookbook.md").read_text(encoding="utf-8")
PAGE, ATTACHED_PAGE = COOKBOOK.split("## What the run asked for")
RECIPES = [
    (section.partition("\n")[0], sql)
    for section in re.split(r"^#+ ", PAGE, flags=re.MULTILINE)
    for sql in re.findall(r"^```sql\n(.*?)^```", section, re.MULTILINE | re.DOTALL)
]
US = 10**6
B_LATENESS = 40


class Run(NamedTuple):
    name: str
    pace: int  # microseconds a unit. It differs, so rows that mix runs cannot come out right.
    device: str


RUNS = [Run("cpu", 3, "/host:CPU"), Run("gpu", 2, "/device:GPU:0"), Run("tpu", 1, "/device:TPU:0")]
# Each op's opcode, framework op and line of model.py.
OPS = {
    "dot.1": ("dot", "jit(f)/jvp(attention)/dot_general", 10),
    "tanh.1": ("tanh", "jit(f)/jvp(mlp)/tanh", 20),
    "dot.2": ("dot", "jit(f)/transpose(jvp(attention))/dot_general", 10),
    "all-reduce": ("all-reduce", "jit(f)/psum", 30),
}


def program():
    proto = HloProto()
    proto.hlo_module.name = "jit_f"
    body = proto.hlo_module.computations.add(name="main", id=1)
    for name, (opcode, path, source_line) in OPS.items():
        metadata = {"op_name": path, "source_file": "model.py", "source_line": source_line}
        body.instructions.add(name=name, opcode=opcode, metadata=metadata)
    return programs({"jit_f(7)": proto})


def schedule(run, host_name, number):
    """When each part of a step starts and ends."""
    computed = 74 if number == 2 else 65
    end = computed + (20 if host_name == "a" else 10)
    spans = {
        "train": (0, end),
        "dot.1": (0, 20),
        "tanh.1": (20, 23),
        "load_batch": (23, 35),
        "dot.2": (35, computed),
        "all-reduce": (computed, end),
    }
    return {
        name: [(100 * number + time) * run.pace * US for time in span]
        for name, span in spans.items()
    }


def allocations(run):
    def block(name, at, in_use, size, path):
        stats = {"bytes_allocated": in_use * run.pace, "bytes_available": 1000 - in_use * run.pace}
        stats |= {"allocation_bytes": size * run.pace, "addr": size, "shape": f"[{size}]"}
        return event(f"Memory{name}", at, allocator_name="bfc", tf_op=path, **stats)

    return line(
        "allocator",
        block("Allocation", 1, 100, 100, "weights"),
        block("Allocation", 2, 250, 150, "logits"),
        block("Deallocation", 3, 100, 150, "logits"),
    )


def on_tpu(steps):
    def op(name, start, end):
        opcode, path, source_line = OPS[name]
        stats = {"tf_op": f"{path}:", "source": f"model.py:{source_line}"}
        return tpu_op(name, start, end, opcode, flops=3 * 10**6, bytes_accessed=6000, **stats)

    modules = xla_modules(*(event("jit_f(7)", *spans["train"]) for spans in steps))
    ops = xla_ops(*(op(name, *spans[name]) for spans in steps for name in OPS))
    peaks = {"peak_teraflops_per_second": 2.0, "peak_hbm_bw_gigabytes_per_second": 8.0}
    return [tpu(modules, ops, **peaks)], []


def on_gpu(steps):
    """All of a step's kernels are launched as it starts."""
    kernels, launches = [], []
    for spans in steps:
        for name in OPS:
            link, (launched, _) = {"correlation_id": len(kernels) + 1}, spans["train"]
            launches.append(event("cuLaunchKernel", launched, **link))
            kernels.append(kernel(f"run {name}", *spans[name], hlo_op=name, program_id=7, **link))
    return [gpu(stream(*kernels)), program()], [line("launcher", *launches)]


def on_cpu(steps):
    ops = (cpu_op(name, *spans[name]) for spans in steps for name in OPS)
    return [program()], [line("worker", *ops)]


def trace_of(run, host_name):
    steps = [schedule(run, host_name, number) for number in range(3)]
    planes, lines = {"tpu": on_tpu, "gpu": on_gpu, "cpu": on_cpu}[run.name](steps)
    if run.name != "cpu":  # an op of the host, which no total of the accelerator's may hold
        lines.append(line("tf_data", event("Iterator::Prefetch", 0, 90 * US)))
    main = thread(
        *(step(number, *spans["train"]) for number, spans in enumerate(steps)),
        *(event("load_batch", *spans["load_batch"]) for spans in steps),
    )
    is_b = host_name == "b"
    return space(
        *planes,
        host(main, allocations(run), *lines),
        captured(1_700_000_000 * 10**9 + is_b * B_LATENESS * run.pace * 1000),
        errors=[f"{run.name} tracer failed"] if is_b else [],
    )


@pytest.fixture(scope="module")
def job(tmp_path_factory):
    folder = tmp_path_factory.mktemp("job")
    for run in RUNS:
        files = folder / "logs" / "plugins" / "profile" / run.name
        files.mkdir(parents=True)
        for name in "ab":
            (files / f"{name}.xplane.pb").write_bytes(trace_of(run, name))
    with xcol.convert(folder / "logs", folder / "job.xcol") as dataset:
        yield dataset


# Totals over both hosts and all steps.
DOT_1, TANH, DOT_2, REDUCE = 6 * 20, 6 * 3, 6 * 30 + 2 * 9, 3 * 20 + 3 * 10
TOTAL = DOT_1 + TANH + DOT_2 + REDUCE


def near_peak(run):
    # An execution has 3e6 FLOPs and 6,000 bytes; a microsecond at peak, 2e6 and 8,000.
    ranked = {"dot.2": DOT_2, "dot.1": DOT_1, "all-reduce": REDUCE, "tanh.1": TANH}
    if run.name == "tpu":
        return [(op, 6 * 3 / 2 / us, 6 * 6 / 8 / us, None) for op, us in ranked.items()]
    return [(op, None, None, ANY) for op in ranked]


def launch_latencies(run):
    starts = {"dot.1": 0, "tanh.1": 20, "dot.2": 35, "all-reduce": 65}
    rows = [(f"run {op}", "2,1,1", "64,1,1", 6, start * run.pace) for op, start in starts.items()]
    return rows if run.name == "gpu" else []


# By heading: the rows of one run, in order, less their first column, which is the run.
ANSWERS = {
    "Can I trust this capture?": lambda run: [("b", "capture_error", f"{run.name} tracer failed")],
    "Which ops take the most time?": lambda run: [
        ("jit_f", op, 6, total * run.pace)
        for op, total in [
            ("dot.2", DOT_2),
            ("dot.1", DOT_1),
            ("all-reduce", REDUCE),
            ("tanh.1", TANH),
        ]
    ],
    "Which layers take the time, forward and backward?": lambda run: [
        ("attention", DOT_1 * run.pace, DOT_2 * run.pace),
        (None, REDUCE * run.pace, 0),
        ("mlp", TANH * run.pace, 0),
    ],
    "Which lines of my code cost the most?": lambda run: [
        (f"model.py:{number}", total * run.pace, total / TOTAL)
        for number, total in [(10, DOT_1 + DOT_2), (30, REDUCE), (20, TANH)]
    ],
    "How much of the work is in tiny ops?": lambda run: [(1 / 4, TANH / TOTAL)],
    "How does each layer compare across runs?": lambda run: [
        (scope, total * run.pace / 6, run.pace)
        for scope, total in [("attention", DOT_1 + DOT_2), (None, REDUCE), ("mlp", TANH)]
    ],
    "How near peak FLOP/s do my ops run?": near_peak,
    "How long is a step, after warm-up?": lambda run: [
        (name, 100 * run.pace, (usual + 9 / 2) * run.pace, (usual + 9) * run.pace)
        for name, usual in [("a", 85), ("b", 75)]
    ],
    "What made the slowest step slow?": lambda run: [
        (name, run.device, "dot.2", 2, 9 * run.pace) for name in "ab"
    ],
    "How busy is each device, and how much communication is exposed?": lambda run: [
        (name, run.device, span * run.pace, (3 * (53 + reduce) + 9) / span, 3 * reduce / span)
        for name, span, reduce in [("a", 294, 20), ("b", 284, 10)]
    ],
    "What is the host doing while a device is idle?": lambda run: [
        (None, "dot.1", 4, (2 * 15 + 2 * 25) * run.pace),
        ("load_batch", "dot.2", 6, 6 * 12 * run.pace),
    ],
    "Which host keeps the others waiting?": lambda run: [
        ("b", 3 * 10 * run.pace),
        ("a", 3 * 20 * run.pace),
    ],
    "How far apart do the hosts start each step?": lambda run: [
        (number, "b", B_LATENESS * run.pace) for number in range(3)
    ],
    "How long do kernels wait after their launch?": launch_latencies,
    "How near is memory to running out?": lambda run: [
        (name, "bfc", 250 * run.pace, 250 * run.pace / 1000, "logits") for name in "ab"
    ],
    "Which tensors are the largest?": lambda run: [
        ("logits", "[150]", 150 * run.pace, 2),
        ("weights", "[100]", 100 * run.pace, 2),
    ],
}


def test_each_recipe_has_one_query_and_one_answer():
    assert [heading for heading, _ in RECIPES] == list(ANSWERS)


@pytest.mark.parametrize(("heading", "sql"), RECIPES, ids=[heading for heading, _ in RECIPES])
def test_recipe(job, heading, sql):
    assert not re.search(r"\b_\w", sql), "a recipe reads only the public views"
    expected = [(run.name, *row) for run in RUNS for row in ANSWERS[heading](run)]
    assert job.sql(sql).fetchall() == [pytest.approx(row) for row in expected]


def test_the_joins_with_attached_files(tmp_path, save):
    us = 10**6
    kernels = (
        kernel("a", 0, 20 * us, tf_op="net/dense/MatMul:MatMul"),
        kernel("b", 70 * us, 100 * us, tf_op="gradient_tape/net/dense/MatMul:MatMul"),
        kernel("b", 100 * us, 100 * us, tf_op="net/dense_1/MatMul:MatMul"),
    )
    dataset = xcol.convert(
        space(gpu(stream(*kernels), core_count=80)), tmp_path / "data", name="r/h"
    )
    graph = attached.meta_graph(
        trainable_variables=attached.variables("dense/kernel:0", "dense/bias:0")
    )
    files = attached.JOB.encode(), attached.CONFIG.encode(), attached.DEVICE.encode(), graph
    dataset.attach([save(f"file{number}", content) for number, content in enumerate(files)])
    queries = re.findall(r"```sql\n(.*?)```", ATTACHED_PAGE, re.DOTALL)
    assert [dataset.sql(query).fetchall() for query in queries] == [
        [("r", "h", 4, 1, 0.5, 1.5)],
        [("r", "net", "slots", 3, 0, "h", 0.5), ("r", "net", "slots", 3, 2, None, None)],
        [("r", "dense", ["dense/bias:0", "dense/kernel:0"], 50.0)],
        [("r", "/GPU:0", "h", 64, 80)],
    ]
