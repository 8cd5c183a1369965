"""xcol's views beside the tables of a live XProf, row by row and in both directions.

Where a comparison allows for a difference, it names the heading of docs/xprof.md that explains it.
Each such heading is the docstring of one test, which shows both tools' answers on a tiny trace.
"""

import html
import json
import os
import re
import subprocess
from collections import Counter
from pathlib import Path
from typing import NamedTuple

import pytest

import xcol
from tests.builders import (
    HloProto,
    cpu_op,
    event,
    field,
    gpu,
    host,
    kernel,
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
from tests.conftest import TRAIN, records

US, GIB = 10**6, 2**30
ROW_LIMIT = 500
# Fields of HLO that XProf needs and xcol does not read, and an element type.
HOST_PROGRAM_SHAPE, ENTRY_ID, ROOT_ID, INSTRUCTION_ID, OPERAND_IDS, F32 = 4, 6, 6, 35, 36, 11
TESTS = Path(__file__).parent
SAMPLES = [
    "tpu-v6e",
    "nvidia-v100",
    "nvidia-windows",
    "amd-mi300-conv",
    "amd-mi300-attention",
    "cpu-tensorflow",
    "jax-cpu-base",
    "jax-cpu-slow",
    "jax-cpu-riegeli",
    "jax-cpu-two-hosts/rank0",
    "jax-cpu-two-hosts/rank1",
]


def program(**paths):
    """Program 7: a chain of negations, each with its framework op or none."""
    proto = HloProto()
    module = proto.hlo_module
    module.name = "jit_f"
    module.MergeFromString(field(ENTRY_ID, 1))
    body = module.computations.add(name="main", id=1)
    body.MergeFromString(field(ROOT_ID, len(paths) + 1))
    body.instructions.add(name="x", opcode="parameter")
    for before, (name, path) in enumerate(paths.items(), 1):
        added = body.instructions.add(name=name, opcode="negate")
        added.MergeFromString(field(OPERAND_IDS, before))
        added.metadata.op_name = path
    for number, instruction in enumerate(body.instructions, 1):
        instruction.MergeFromString(field(INSTRUCTION_ID, number))
        instruction.shape.element_type = F32
        instruction.shape.dimensions.append(1024)
    signature = field(1, shape := body.instructions[0].shape.SerializeToString()) + field(2, shape)
    module.MergeFromString(field(HOST_PROGRAM_SHAPE, signature + field(3, b"x")))
    return programs({"jit_f(7)": proto})


def xla_kernel(op, start, end, **stats):
    stats |= {"hlo_op": op, "hlo_module": "jit_f", "program_id": 7, "tf_op": "XlaModule:"}
    return kernel(f"{op}_kernel", start * US, end * US, **stats)


def allocation(at, in_use, address, size, name="MemoryAllocation", **stats):
    return event(
        name,
        at * US,
        allocator_name="GPU_0_bfc",
        bytes_reserved=16,
        bytes_allocated=in_use,
        bytes_available=1000 - in_use,
        allocation_bytes=size,
        addr=address,
        tf_op="dense/MatMul",
        shape=f"[{size}]",
        **stats,
    )


def tpu_run(at):
    def op(name, start, end, category, symbol, **metadata):
        span = (at + start) * US, (at + end) * US
        device = tuple(2 * time for time in span)
        return tpu_op(name, *span, category, device, symbol_id=symbol, **metadata)

    layer = {"tf_op": "jit(f)/layer/add:", "flops": 4 * 10**9, "bytes_accessed": 10**6}
    return (
        op("while", 0, 70, "while", 1),
        op("fusion.1", 0, 20, "loop fusion", 2, source="model.py:3", **layer),
        op("fusion.2", 20, 60, "loop fusion", 3, **layer | {"flops": 10**6}),
        op("copy-done", 80, 90, "copy-done", 4, flops=0, bytes_accessed=10**6),
    )


def busy_step(number):
    """XProf takes a marker for a step only if it holds an event."""
    start = 10 * number * US
    return step(number, start, start + (4 + number) * US), event("call", start + US, start + 2 * US)


BUILT = {
    "built-tpu": space(
        tpu(
            xla_modules(*(event("jit_f(7)", at * US, (at + 90) * US) for at in (0, 100))),
            xla_ops(*tpu_run(0), *tpu_run(100)),
            peak_teraflops_per_second=200.0,
            peak_hbm_bw_gigabytes_per_second=100.0,
        )
    ),
    "built-xla-gpu": space(
        gpu(
            stream(
                xla_kernel("named", 0, 10),
                xla_kernel("unnamed", 10, 15, name="jit(f)/layer/neg"),
                kernel("no_op", 20 * US, 23 * US),
                kernel("instant", 30 * US, 30 * US),
            )
        ),
        host(thread(event("cuLaunchKernel", 0, 2 * US, tf_op="XlaModule:", correlation_id=1))),
        program(named="jit(f)/neg", unnamed=""),
    ),
    # A kernel's `name` stat can be just the start of its instruction's path.
    "built-short-name": space(
        gpu(stream(xla_kernel("named", 0, 10, name="jit(f)/layer"))),
        program(named="jit(f)/layer/neg"),
    ),
    "built-tensorflow-gpu": space(
        gpu(
            stream(
                kernel("gemm", 0, 10 * US, tf_op="dense/MatMul:MatMul"),
                kernel("old", 10 * US, 14 * US, **{"level 0": "dense/Relu:Relu"}),
            )
        ),
        host(
            thread(
                event("dense/MatMul:MatMul", 0, 9 * US),
                allocation(1, 100, address=1, size=100),
                allocation(2, 300, address=2, size=200),
                allocation(3, 200, address=1, size=100, name="MemoryDeallocation"),
                timestamp_ns=5000,
            )
        ),
    ),
    "built-launch-shapes": space(
        gpu(
            stream(
                *(
                    kernel(name, at * US, (at + 1) * US, kernel_details=f"{shape} {details}")
                    for shape in ["grid:1,1,1 block:64,1,1"]
                    for at, name, details in [
                        (0, "amd", "private_mem:0 group_mem:512"),
                        (1, "noise", "regs:2191500840 static_shared:32462 dynamic_shared:0"),
                        (2, "old", "regs:32 shm:256"),
                    ]
                )
            )
        )
    ),
    "built-streams": space(
        gpu(
            stream(kernel("gemm", 0, 10 * US, tf_op="a:MatMul")),
            stream(
                kernel("gemm", 5 * US, 12 * US, tf_op="b:MatMul"),
                kernel("gemm", 19 * US, 20 * US, tf_op="c:MatMul"),
            ),
        )
    ),
    "built-collective": space(
        gpu(
            stream(kernel("gemm", 0, 10 * US, correlation_id=1)),
            stream(kernel("ncclAllReduce", 5 * US, 14 * US, correlation_id=2)),
        ),
        gpu(stream(kernel("gemm", 0, 12 * US, correlation_id=3)), number=1),
        host(
            thread(
                step(0, 0, 20 * US),
                *(event("launch", n, n + 1, correlation_id=n, device_id=n // 3) for n in (1, 2, 3)),
            )
        ),
    ),
    "built-cpu": space(host(thread(cpu_op("dot", US, 3 * US)))),
    "built-steps": space(host(thread(*(each for n in range(6) for each in busy_step(n))))),
    "built-memory-steps": space(
        host(thread(allocation(1, 100, 1, 100, group_id=0), allocation(2, 300, 2, 200, group_id=1)))
    ),
    "built-many-ops": space(
        host(thread(*(event(f"op{n}:Add", n * 1000 * US, n * 1001 * US) for n in range(1, 601))))
    ),
}
OVERLAPPING = {
    "overlapping-children": space(
        host(
            thread(
                event("outer:While", 0, 100 * US),
                event("a:Add", 10 * US, 70 * US),
                event("b:Add", 40 * US, 100 * US),
            )
        )
    )
}
COMPARED = [*SAMPLES, "train", *BUILT]


class Both(NamedTuple):
    tables: dict
    dataset: xcol.Dataset

    def xprof(self, tool, part=0):
        table = self.tables[tool]
        table = table[part] if isinstance(table, list) else table
        columns = [column["id"] for column in table["cols"]]
        return [
            dict(zip(columns, (cell and cell.get("v") for cell in row["c"]), strict=False))
            for row in table.get("rows", [])
        ]

    def framework_ops(self, side):
        rows = self.xprof("framework_op_stats")
        return {row["operation"]: row for row in rows if row["host_or_device"] == side}

    def allocators(self):
        return (self.tables["memory_profile"] or {}).get("memoryProfilePerAllocator", {})

    def xprof_steps(self):
        rows = self.xprof("overview_page", 1)
        return {int(row["stepnum"].split()[-1]): ps(row["stepTimeMs"] * 1000) for row in rows}

    def rows(self, sql):
        return self.dataset.sql(sql).fetchall()

    def keyed(self, sql, width=1):
        return by_key((row[:width], row[width:]) for row in self.rows(sql))


def by_key(pairs):
    pairs = list(pairs)
    assert len(dict(pairs)) == len(pairs), "two rows share a key"
    return dict(pairs)


def ps(microseconds):
    return round(microseconds * US)


def times(row):
    return int(row["occurrences"]), ps(row["total_time"]), ps(row["total_self_time"])


@pytest.fixture(scope="module")
def both(tmp_path_factory):
    """Both tools' view of a trace, by its name. One XProf process reads them all."""
    if not os.environ.get("XCOL_PEERS_PYTHON"):
        pytest.skip("XCOL_PEERS_PYTHON is not set")
    files = {"train": TRAIN}
    for name, content in (BUILT | OVERLAPPING).items():
        files[name] = tmp_path_factory.mktemp(name) / "host.xplane.pb"
        files[name].write_bytes(content)
    if root := os.environ.get("XCOL_SAMPLES"):
        for name in SAMPLES:
            (files[name],) = Path(root, "traces", name).rglob("*.xplane.*")
    command = [os.environ["XCOL_PEERS_PYTHON"], TESTS / "xprof_tables.py", *files.values()]
    child = subprocess.run(command, capture_output=True, text=True, timeout=300)
    assert child.returncode == 0, child.stderr[-2000:]
    tables, opened = json.loads(child.stdout), {}

    def of(name):
        if name not in files:
            pytest.skip("XCOL_SAMPLES is not set")
        if name not in opened:
            opened[name] = xcol.open(files[name])
        return Both(tables[str(files[name])], opened[name])

    yield of
    for dataset in opened.values():
        dataset.close()


@pytest.fixture(params=COMPARED)
def trace(request, both):
    return both(request.param)


# The accelerators' ops, with the framework op and source that XProf can know of.
DEVICE_OPS = """
    WITH old AS (SELECT event_id FROM stats WHERE name = 'level 0'),
    device_op AS (
        SELECT
            ops.* EXCLUDE (framework_op, source),
            device_type = 'TPU' OR hlo.name IS NOT NULL AS is_instruction,
            -- "Every fusion gets a framework op"
            hlo.name IS NOT NULL AND hlo.framework_op IS NULL AS is_filled_in,
            -- "Old TensorFlow kernels keep their op"
            if(is_filled_in OR event_id IN (FROM old), NULL, ops.framework_op) AS path,
            if(is_filled_in, hlo.source, ops.source) AS place,
            -- "A category from HLO is the opcode"
            if(hlo.opcode = 'negate', 'non-fusion elementwise', ops.category) AS family
        FROM ops
        LEFT JOIN hlo_instructions AS hlo ON (hlo.program_id, hlo.name) = (ops.program_id, ops.op)
        WHERE device_type <> 'CPU'
    )
"""


def test_hlo_ops(trace):
    theirs = by_key(
        (
            (int(row["program_id"]), row["hlo_op_name"]),
            (
                row["category"],
                row["tf_op_name"].rpartition(":")[0] or None,
                html.unescape(re.sub("<[^>]*>", "", row["source_info"])) or None,
                *times(row),
            ),
        )
        for row in trace.xprof("hlo_stats")
    )
    ours = f"""{DEVICE_OPS}
        SELECT
            coalesce(program_id, 0),
            if(is_instruction, op, op || '/' || kernel),  -- XProf's name for a TensorFlow kernel
            family, path, place, count(*), sum(duration_ps), sum(self_ps)
        FROM device_op
        WHERE is_instruction OR path IS NOT NULL  -- "Kernels with no op are kept"
        GROUP BY ALL
    """
    assert trace.keyed(ours, 2) == theirs


def test_framework_ops_on_devices(trace):
    theirs = trace.framework_ops("Device")
    theirs.pop("IDLE", None)  # "Idle time is not an op, and busy time is a union"
    ours = trace.keyed(f"""{DEVICE_OPS}
        SELECT
            name,
            max(count),  -- "A count is of executions"
            sum(duration_ps),
            sum(self_ps),
            min(type)
        FROM (
            SELECT
                coalesce(path, op) AS name, program_id, op, if(is_instruction, NULL, kernel),
                if(is_instruction, NULL, category) AS type,
                count(*) AS count, sum(duration_ps) AS duration_ps, sum(self_ps) AS self_ps
            FROM device_op
            WHERE is_instruction OR path IS NOT NULL  -- "Kernels with no op are kept"
            GROUP BY ALL
        )
        GROUP BY name
    """)
    assert {name: row[:3] for (name,), row in ours.items()} == {
        name: times(row) for name, row in theirs.items()
    }
    types = {name: row[3] for (name,), row in ours.items() if row[3]}
    assert types == {name: theirs[name]["type"] for name in types}


def test_framework_ops_on_the_host(trace):
    theirs = trace.framework_ops("Host")
    is_cut = len(theirs) == ROW_LIMIT
    theirs.pop("IDLE", None)  # "Idle time is not an op, and busy time is a union"
    ours = trace.keyed("""
        SELECT name, count(*), sum(duration_ps), sum(self_ps), min(type)
        FROM (
            SELECT op AS name, category AS type, duration_ps, self_ps
            FROM ops
            -- "XLA's CPU ops are ops"
            WHERE device_type = 'CPU' AND stat_str(trace, event_id, 'hlo_op') IS NULL
            UNION ALL
            -- "Launches and allocations are not ops"
            SELECT split_part(str_value, ':', 1), NULL, duration_ps, duration_ps
            FROM events JOIN (FROM stats WHERE name = 'tf_op' AND str_value <> '') USING (event_id)
            WHERE plane = '/host:CPU' AND (events.name LIKE 'Memory%llocation'
                OR stat_int(events.trace, event_id, 'correlation_id') IS NOT NULL)
        )
        GROUP BY name
    """)
    ours = {name: row for (name,), row in ours.items()}
    if is_cut:  # "No table is cut"
        least = min(ps(row["total_self_time"]) for row in theirs.values())
        ours = {name: row for name, row in ours.items() if name in theirs or row[2] > least}
    assert {name: row[:3] for name, row in ours.items()} == {
        name: times(row) for name, row in theirs.items()
    }
    types = {name: row[3] for name, row in ours.items() if row[3]}
    assert types == {name: theirs[name]["type"] for name in types}


def test_kernels(trace):
    theirs = by_key(
        (
            (row["kernel_name"], row["grid_dim"], row["block_dim"], row["op_name"] or None),
            (
                int(row["occurrences"]),
                *(ps(row[f"{which}_duration_us"]) for which in ("total", "min", "max")),
                # "Registers and shared memory are as stated, or NULL"
                *(
                    (int(row["registers_per_thread"]), int(row["shmem_bytes"]))
                    if row["registers_per_thread"] <= 1024
                    else (0, 0)
                ),
            ),
        )
        for row in trace.xprof("kernel_stats")
    )
    ours = f"""{DEVICE_OPS}
        SELECT
            name, grid, block, path, count(*), sum(duration_ps), min(duration_ps), max(duration_ps),
            coalesce(registers, 0),
            if(
                regexp_matches(stat_str(trace, event_id, 'kernel_details'), 'shm:|group_mem:'),
                0, coalesce(shared_bytes, 0)
            )
        FROM kernels JOIN (SELECT event_id, path FROM device_op) USING (event_id)
        WHERE duration_ps > 0  -- "Kernels of no duration are kept"
        GROUP BY ALL
    """
    assert trace.keyed(ours, 4) == theirs


# "Memory times count from the trace's origin": XProf's are offsets in a line.
MEMORY = "(SELECT memory.*, offset_ps FROM memory JOIN events USING (event_id))"


def in_use(stats):
    return int(stats["stackReservedBytes"]) + int(stats["heapAllocatedBytes"])


@pytest.mark.filterwarnings("ignore:.*has no memory figures")
def test_memory_peaks(trace):
    summaries = {name: each["profileSummary"] for name, each in trace.allocators().items()}
    offsets = dict(trace.rows(f"SELECT (allocator, start_ps), offset_ps FROM {MEMORY}"))
    assert {
        row["allocator"]: (
            row["peak_bytes"],
            row["capacity_bytes"],
            offsets[row["allocator"], row["peak_at_ps"]],
        )
        for row in records(trace.dataset.memory())
    } == {
        name: (in_use(it["peakStats"]), int(it["memoryCapacity"]), int(it["peakStatsTimePs"]))
        for name, it in summaries.items()
    }


def test_memory_events(trace):
    theirs = Counter()
    for allocator, profile in trace.allocators().items():
        # Below a thousand events, the sample is all of them.
        for snapshot in profile["sampledTimelineSnapshots"]:
            block = snapshot["activityMetadata"]
            moment = int(snapshot["timeOffsetPs"]), in_use(snapshot["aggregationStats"])
            asked = int(block["allocationBytes"]), block["tfOpName"], block["tensorShape"]
            asked = asked if block["memoryActivity"] == "ALLOCATION" else None
            theirs[allocator, *moment, int(block["address"]), asked] += 1
    ours = trace.rows(f"""
        SELECT allocator, offset_ps, bytes_in_use, address, CASE WHEN is_allocation THEN (
            size_bytes,
            -- TensorFlow's word for no op is NULL in xcol.
            coalesce(framework_op, stat_str(trace, event_id, 'tf_op'), ''),
            coalesce(shape, '')
        ) END
        FROM {MEMORY}
    """)
    assert Counter(ours) == theirs


def alive_in(profile):
    sizes = Counter()
    for active in profile.get("activeAllocations", []):
        if (index := int(active["snapshotIndex"])) >= 0:
            block = profile["memoryProfileSnapshots"][index]["activityMetadata"]
            key = block["tfOpName"].replace("(null)", ""), block["tensorShape"]
            sizes[key] += int(active["numOccurrences"]) * int(block["allocationBytes"])
    return sizes


@pytest.mark.filterwarnings("ignore:.*has no memory figures")
def test_allocations_alive_at_the_peak(trace):
    # "Memory times count from the trace's origin": XProf misorders lines that start apart.
    starts = trace.keyed(
        f"SELECT allocator, count(DISTINCT start_ps - offset_ps) FROM {MEMORY} GROUP BY ALL"
    )
    for row in records(trace.dataset.memory()):
        if starts[row["allocator"],] > (1,):
            continue
        profile = trace.allocators()[row["allocator"]]
        ours = Counter()
        for alive in row["alive"]:
            ours[alive["framework_op"] or "", alive["shape"] or ""] += alive["size_bytes"]
        steps = {each["activityMetadata"]["stepId"] for each in profile["sampledTimelineSnapshots"]}
        theirs = alive_in(profile)
        # "What is alive at a peak may be from any step"
        assert theirs == ours if len(steps) == 1 else theirs <= ours


def roofline_rows(trace):
    return by_key(
        (row["operation"], row)
        for row in trace.xprof("roofline_model")
        if row["step"] == "Total"
        and row["include_infeed_outfeed"]
        and row["operation"] not in ("Program", "IDLE")
    )


# On a GPU, "FLOPs come from the trace alone".
@pytest.mark.parametrize("name", ["tpu-v6e", "built-tpu"])
def test_flops_bytes_and_roofline(both, name):
    trace = both(name)
    theirs = roofline_rows(trace)
    answer = by_key((row["name"], row) for row in records(trace.dataset.roofline()))
    for view in "ops", "roofline":
        work = trace.keyed(f"""
            SELECT op, coalesce(sum(flops), 0), coalesce(sum(bytes_accessed), 0)
            FROM {view} GROUP BY op
        """)
        assert {op for (op,) in work} == theirs.keys()
        for op, row in theirs.items():
            seconds = row["total_time"] / 1e6
            rates = row["measured_flop_rate"] * 1e9, row["measured_memory_bw"] * GIB
            assert work[op,] == pytest.approx([rate * seconds for rate in rates]), op
    # "Asynchronous ops have no rates"
    rated = {op for op, row in theirs.items() if row["measured_memory_bw"]}
    rated -= {op for op in theirs if re.search(r"-(start|done)\b", op)}
    assert {op for op, row in answer.items() if row["reason"] is None} == rated
    for op in rated:
        ours, row = answer[op], theirs[op]
        assert ours["bound"] == {"HBM": "memory", "Compute": "compute"}[row["bound_by"]], op
        assert (ours["intensity"], ours["flops_share"], ours["bandwidth_share"]) == pytest.approx(
            (row["operational_intensity"], row["compute_efficiency"], row["max_mem_bw_utilization"])
        ), op


@pytest.mark.parametrize("name", ["tpu-v6e", "amd-mi300-conv", "amd-mi300-attention", "built-tpu"])
def test_device_peaks(both, name):
    trace = both(name)
    peaks = trace.tables["roofline_model"][0]["p"]
    ours = "SELECT DISTINCT peak_flops_per_second, peak_bytes_per_second FROM device_info"
    theirs = float(peaks["peak_flop_rate"]) * 1e9, float(peaks["peak_hbm_bw"]) * GIB
    assert trace.rows(ours) == [pytest.approx(theirs, rel=1e-5)]  # XProf prints six digits


def test_step_times(trace):
    """XProf has fewer steps: "The first and last steps are kept", and "Steps are inferred"."""
    ours, theirs = dict(trace.rows("SELECT step, duration_ps FROM steps")), trace.xprof_steps()
    assert {number: ours.get(number) for number in theirs} == theirs
    if theirs:
        assert ours.keys() - theirs.keys() <= {min(ours), max(ours)}


def test_differs_in_kernels_with_no_op(both):
    """Kernels with no op are kept"""
    trace = both("built-xla-gpu")
    assert {row["hlo_op_name"] for row in trace.xprof("hlo_stats")} == {"named", "unnamed"}
    assert trace.rows("SELECT self_ps FROM ops WHERE op = 'no_op'") == [(3 * US,)]


def test_differs_in_instant_kernels(both):
    """Kernels of no duration are kept"""
    trace = both("built-xla-gpu")
    names = {row["kernel_name"] for row in trace.xprof("kernel_stats")}
    assert {name for (name,) in trace.rows("SELECT name FROM kernels")} - names == {"instant"}


def test_differs_in_unnamed_fusions(both):
    """Every fusion gets a framework op"""
    trace = both("built-xla-gpu")
    assert trace.framework_ops("Device")["unnamed"]["type"] == "Unknown"
    assert trace.rows("SELECT scope FROM ops WHERE op = 'unnamed'") == [("layer",)]


def test_differs_in_old_tensorflow_kernels(both):
    """Old TensorFlow kernels keep their op"""
    trace = both("built-tensorflow-gpu")
    assert trace.framework_ops("Device").keys() - {"IDLE"} == {"dense/MatMul"}
    named = "SELECT op, category FROM ops WHERE kernel = 'old'"
    assert trace.rows(named) == [("dense/Relu", "Relu")]


def test_differs_in_cpu_ops(both):
    """XLA's CPU ops are ops"""
    trace = both("built-cpu")
    assert trace.xprof("hlo_stats") == []
    assert trace.framework_ops("Host").keys() <= {"IDLE"}
    assert trace.rows("SELECT op, self_ps FROM ops") == [("dot", 2 * US)]


def test_differs_in_launches_and_allocations(both):
    """Launches and allocations are not ops"""
    launched, allocated = both("built-xla-gpu"), both("built-tensorflow-gpu")
    on_host = "SELECT count(*) FROM ops WHERE device_type = 'CPU'"
    assert launched.framework_ops("Host")["XlaModule"]["occurrences"] == 1
    assert launched.rows(on_host) == [(0,)]
    assert allocated.framework_ops("Host")["dense/MatMul"]["occurrences"] == 4
    assert allocated.rows(on_host) == [(1,)]


def test_differs_in_counts(both):
    """A count is of executions"""
    trace = both("built-tpu")
    assert trace.framework_ops("Device")["jit(f)/layer/add"]["occurrences"] == 2
    counts = {row["name"]: row["count"] for row in records(trace.dataset.top("scope"))}
    assert counts["layer"] == 4


def test_differs_in_length(both):
    """No table is cut"""
    trace = both("built-many-ops")
    assert len(trace.framework_ops("Host")) == ROW_LIMIT
    assert len(trace.dataset.top()) == 600


def test_differs_in_idle_time(both):
    """Idle time is not an op, and busy time is a union"""
    trace = both("built-streams")
    assert ps(trace.framework_ops("Device")["IDLE"]["total_time"]) == (20 - 10 - 7 - 1) * US
    assert trace.rows("SELECT idle_ps FROM device_time") == [((19 - 12) * US,)]
    assert {row["name"] for row in records(trace.dataset.top())} == {"a", "b", "c"}


def test_differs_in_self_time(both):
    """Self time subtracts a union"""
    trace = both("overlapping-children")
    assert ps(trace.framework_ops("Host")["outer"]["total_self_time"]) == (100 - 60) * US
    assert trace.rows("SELECT self_ps FROM ops WHERE op = 'outer'") == [((100 - 90) * US,)]


def test_differs_in_launch_resources(both):
    """Registers and shared memory are as stated, or NULL"""
    trace = both("built-launch-shapes")
    assert {
        row["kernel_name"]: (row["registers_per_thread"], row["shmem_bytes"])
        for row in trace.xprof("kernel_stats")
    } == {"amd": (0, 0), "noise": (2191500840, 32462), "old": (32, 0)}
    assert trace.rows("SELECT name, registers, shared_bytes FROM kernels ORDER BY name") == [
        ("amd", None, 512),
        ("noise", None, None),
        ("old", 32, 256),
    ]


def test_differs_in_memory_times(both):
    """Memory times count from the trace's origin"""
    trace = both("built-tensorflow-gpu")
    assert int(trace.allocators()["GPU_0_bfc"]["profileSummary"]["peakStatsTimePs"]) == 2 * US
    assert [row["peak_at_ps"] for row in records(trace.dataset.memory())] == [(5 + 2) * US]


def test_differs_in_what_is_alive(both):
    """What is alive at a peak may be from any step"""
    trace = both("built-memory-steps")
    assert alive_in(trace.allocators()["GPU_0_bfc"]).total() == 200
    assert [row["alive_bytes"] for row in records(trace.dataset.memory())] == [100 + 200]


def test_differs_in_categories(both):
    """A category from HLO is the opcode"""
    trace = both("built-xla-gpu")
    assert {row["category"] for row in trace.xprof("hlo_stats")} == {"non-fusion elementwise"}
    assert trace.rows("SELECT DISTINCT category FROM ops WHERE program_id = 7") == [("negate",)]


def test_differs_in_exposed_time(both):
    """Exposed communication is per device"""
    trace = both("built-collective")
    (row,) = trace.xprof("overview_page", 1)
    assert ps(row["deviceCollectivesTimeMs"] * 1000) == (14 - 12) * US
    exposed = "SELECT exposed_collective_ps FROM device_time ORDER BY device"
    assert trace.rows(exposed) == [((14 - 10) * US,), (0,)]


def test_differs_in_gpu_flops(both):
    """FLOPs come from the trace alone"""
    trace = both("built-xla-gpu")
    assert all(row["model_flop_rate"] > 0 for row in trace.xprof("hlo_stats"))
    ((flops, reason),) = trace.rows("SELECT flops, reason FROM roofline WHERE op = 'named'")
    assert flops is None
    assert "no FLOPs" in reason


def test_differs_in_asynchronous_rates(both):
    """Asynchronous ops have no rates"""
    trace = both("built-tpu")
    assert roofline_rows(trace)["copy-done"]["max_mem_bw_utilization"] == pytest.approx(0.5)
    ((share, reason),) = trace.rows(
        "SELECT bandwidth_share, reason FROM roofline WHERE op = 'copy-done'"
    )
    assert share is None
    assert "background" in reason


def test_differs_in_outer_steps(both):
    """The first and last steps are kept"""
    trace = both("built-steps")
    assert trace.xprof_steps() == {n: (4 + n) * US for n in range(1, 5)}
    steps = trace.rows("SELECT step, duration_ps FROM steps ORDER BY step")
    assert steps == [(n, (4 + n) * US) for n in range(6)]


def test_differs_in_unmarked_steps(both):
    """Steps are inferred"""
    trace = both("built-tpu")
    assert trace.xprof_steps() == {}
    steps = "SELECT duration_ps FROM steps WHERE inferred_from IS NOT NULL"
    assert trace.rows(steps) == [(90 * US,)] * 2


def test_the_page_explains_each_difference():
    page = (TESTS.parent / "docs" / "xprof.md").read_text(encoding="utf-8")
    shown = [test.__doc__ for name, test in globals().items() if name.startswith("test_differs_")]
    assert sorted(re.findall(r"^### (.*)", page, re.MULTILINE)) == sorted(shown)
