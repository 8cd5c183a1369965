import pytest

import xcol
from tests.builders import (
    HloProto,
    XSpace,
    cpu_op,
    event,
    gpu,
    host,
    kernel,
    line,
    plane,
    programs,
    space,
    stream,
    thread,
    tpu,
    tpu_op,
    xla_modules,
    xla_ops,
)
from tests.conftest import TRAIN, records


def test_a_loop_does_not_count_the_time_of_its_body(query):
    ops = (
        tpu_op("while", 0, 100, "while"),
        tpu_op("fusion", 0, 60),
        tpu_op("sum", 60, 100, "all-reduce"),
    )
    rows = query(
        space(tpu(xla_ops(*ops))), "SELECT op, self_ps, is_collective FROM ops ORDER BY event_id"
    )
    assert rows == [("while", 0, False), ("fusion", 60, False), ("sum", 40, True)]


def test_tpu_durations_are_on_the_device_clock_and_places_on_the_ordinary_one(query):
    ops = tpu_op("while", 0, 100, device=(1000, 1110)), tpu_op("body", 10, 50, device=(1010, 1054))
    rows = query(
        space(tpu(xla_ops(*ops))),
        "SELECT start_ps, end_ps, duration_ps, self_ps FROM ops ORDER BY 1",
    )
    assert rows == [(0, 100, 110, 66), (10, 50, 44, 44)]


def test_only_op_lines_of_tpu_and_sparse_cores_count(query):
    trace = space(
        tpu(
            xla_modules(event("jit_f(7)", 0, 9)),
            xla_ops(tpu_op("dense", 0, 9)),
            line("Async XLA Ops", tpu_op("copy", 0, 9)),
        ),
        plane("/device:TPU:0 SparseCore 1", line("Sparse Core Ops", tpu_op("lookup", 2, 5))),
    )
    assert query(trace, "SELECT device, op, module FROM ops ORDER BY event_id") == [
        ("/device:TPU:0", "dense", "jit_f"),
        ("/device:TPU:0 SparseCore 1", "lookup", "jit_f"),
    ]


def test_launches_allocations_and_derived_lines_are_not_ops(query):
    trace = space(
        host(
            thread(
                event("launch", 0, 1, hlo_op="dot", correlation_id=1),
                event("MemoryAllocation", 1, tf_op="dense/MatMul", bytes_allocated=8),
            )
        ),
        gpu(
            stream(
                kernel("gemm", 2, 9, hlo_op="outer::dot", correlation_id=1),
                event("MemcpyH2D", 9, 12),
            ),
            line("TensorFlow Ops", event("dense/MatMul:MatMul", 2, 9), id=-559038734),
            line("_counters_", event("power", 3)),
        ),
    )
    assert query(trace, "SELECT op, kernel FROM ops ORDER BY start_ps") == [
        ("dot", "gemm"),
        ("MemcpyH2D", "MemcpyH2D"),
    ]


def test_only_ops_are_the_children_of_an_op(query):
    events = (
        event("model/while:While", 0, 100),
        event("Executor", 10, 90),
        event("model/Add:AddV2", 20, 50),
    )
    rows = query(
        space(host(thread(*events))),
        "SELECT op, category, scope, self_ps FROM ops ORDER BY start_ps",
    )
    assert rows == [("model/while", "While", "model", 70), ("model/Add", "AddV2", "model", 30)]


@pytest.mark.parametrize(
    ("path", "scope", "is_backward"),
    [
        ("jit(step)/transpose(jvp(layer2))/jit(sort)/sort", "layer2", True),
        ("jit(f)/jit(main)/add", None, False),
        (
            "jit(f)/shard_map/jvp(Model)/block_0/attention/dot_general",
            "Model/block_0/attention",
            False,
        ),
        ("pjit(<lambda>)/transpose(jvp(Model/Dense_0))/mul", "Model/Dense_0", True),
        ("jit(f)/jvp(jit(relu))/max", None, False),
        ("jit(f)/jvp(vmap(head))/transpose", "vmap(head)", False),
        ("jit(f)/embed/gather[mode=a/b]", "embed", False),
        ("gradient_tape/model/dense/MatMul", "gradient_tape/model/dense", True),
    ],
)
def test_scope(query, path, scope, is_backward):
    trace = space(tpu(xla_ops(tpu_op("op", 0, 1, tf_op=f"{path}:"))))
    assert query(trace, "SELECT framework_op, scope, is_backward FROM ops") == [
        (path, scope, is_backward)
    ]


def program(scope, line_number):
    proto = HloProto()
    module = proto.hlo_module
    module.name = "jit_f"
    frames = module.stack_frame_index
    frames.file_names.extend(["main.py", "model.py"])
    frames.file_locations.add(file_name_id=1, line=3)
    frames.file_locations.add(file_name_id=2, line=line_number)
    frames.stack_frames.add(file_location_id=1)
    frames.stack_frames.add(file_location_id=2)
    metadata = {"op_name": f"jit(f)/{scope}/tanh", "stack_frame_id": 2}
    module.computations.add(name="body", id=1).instructions.add(
        name="tanh.1", opcode="tanh", metadata=metadata
    )
    shape = {
        "element_type": 13,
        "tuple_shapes": [{"element_type": 16, "dimensions": [8, 128]}, {"element_type": 4}],
    }
    module.computations.add(name="main", id=2).instructions.add(
        name="fusion", opcode="fusion", fusion_kind="kLoop", shape=shape, called_computation_ids=[1]
    )
    return proto


def test_hlo_is_joined_by_program_and_instruction(query):
    big = 2**64 - 5
    trace = space(
        programs({"jit_f(7)": program("encoder", 10), f"jit_f({big})": program("decoder", 20)}),
        host(thread(cpu_op("fusion", 0, 1), cpu_op("fusion", 1, 2, program_id=-5))),
    )
    assert query(
        trace, "SELECT program_id, category, shape, scope, source FROM ops ORDER BY start_ps"
    ) == [
        (7, "loop fusion", "(bf16[8,128], s32[])", "encoder", "model.py:10"),
        (big, "loop fusion", "(bf16[8,128], s32[])", "decoder", "model.py:20"),
    ]


def test_kernels_of_a_command_buffer_stand_under_their_own_names(query):
    buffered = {"hlo_op": "command_buffer_1"}
    trace = space(
        gpu(
            stream(
                kernel("gemm", 0, 6, **buffered),
                kernel("relu", 6, 9, **buffered),
                kernel("k", 9, 12, hlo_op="add"),
            )
        )
    )
    assert query(trace, "SELECT op, self_ps FROM ops ORDER BY start_ps") == [
        ("gemm", 6),
        ("relu", 3),
        ("add", 3),
    ]
    ((code, message),) = query(trace, "SELECT code, message FROM health")
    assert code == "unattributed_time"
    assert message.startswith("75.0%")


def test_kernels(query):
    amd = " grid:4,1,1 block:8,1,1 private_mem:0 group_mem:512 occ_pct:0"
    noise = "regs:2191500840 static_shared:32462 dynamic_shared:0 grid:1,1,1 block:1,1,1"
    trace = space(
        host(thread(event("launch", 1, 2, correlation_id=5))),
        gpu(
            stream(
                kernel("a", 4, 9, correlation_id=5),
                kernel("b", 9, 10, kernel_details=amd),
                kernel("c", 10, 11, kernel_details=noise),
                event("MemcpyH2D", 11, 12),
            )
        ),
    )
    assert query(
        trace,
        "SELECT name, grid, block, registers, shared_bytes, launch_latency_ps "
        "FROM kernels ORDER BY 1",
    ) == [
        ("a", "2,1,1", "64,1,1", 32, 24, 3),
        ("b", "4,1,1", "8,1,1", None, 512, None),
        ("c", "1,1,1", "1,1,1", None, None, None),
    ]


def test_any_stat_is_a_column_in_one_line(query):
    trace = space(
        host(
            thread(
                event("a", 0, 1, {"size": 1, "kind": "shared"}, size=5, rate=0.5, id=2**64 - 1),
                event("b", 1, 2, {"size": 1}, rate=2),
            )
        )
    )
    stat = "(trace, event_id, '{}')".format
    columns = f"stat_int{stat('size')}, stat_double{stat('rate')}, "
    columns += f"stat_uint{stat('id')}, stat_str{stat('kind')}"
    assert query(trace, f"SELECT {columns} FROM events ORDER BY name") == [
        (5, 0.5, 2**64 - 1, "shared"),
        (1, 2.0, None, None),
    ]


def two_cores():
    def core(number, length):
        ops = [tpu_op("dot", at, at + length, tf_op="jit(f)/model/dense/dot:") for at in (0, 100)]
        ops += [tpu_op("add", at + 50, at + 60, tf_op="jit(f)/model/norm/add:") for at in (0, 100)]
        return tpu(
            xla_modules(event("jit_f(7)", 0, 90), event("jit_f(7)", 100, 190)),
            xla_ops(*ops),
            number=number,
        )

    return space(core(0, 20), core(1, 40), host(thread(cpu_op("feed", 0, 500))))


def test_top_ranks_the_accelerators_with_time_for_one_step_and_device():
    rows = (
        xcol.open(two_cores())
        .top()
        .select(
            "name, count, self_ps, share, "
            "self_ps_per_step, self_ps_per_step_min, self_ps_per_step_max"
        )
    )
    assert rows.fetchall() == [("dot", 4, 120, 0.75, 30, 20, 40), ("add", 4, 40, 0.25, 10, 10, 10)]


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"by": "scope"}, [("model/dense", 120), ("model/norm", 40)]),
        ({"by": "scope", "depth": 1}, [("model", 160)]),
        ({"by": "module"}, [("jit_f", 160)]),
        ({"by": "category"}, [("loop fusion", 160)]),
        ({"by": "source"}, [(None, 160)]),
        ({"device": "tpu:1"}, [("dot", 80), ("add", 20)]),
        ({"device": "CPU"}, [("feed", 500)]),
        ({"steps": "1:"}, [("dot", 60), ("add", 20)]),
        ({"steps": range(0, 1), "device": "/device:TPU:0"}, [("dot", 20), ("add", 10)]),
        (
            {"by": "event", "device": "TPU:0", "steps": 1},
            [("jit_f(7)", 90), ("%dot = f32[8] op()", 20), ("%add = f32[8] op()", 10)],
        ),
    ],
)
def test_top_groups_and_filters(options, expected):
    assert xcol.open(two_cores()).top(**options).select("name, self_ps").fetchall() == expected


def test_runs_are_not_added_together(save, tmp_path):
    for name, end in (("a", 10), ("b", 30)):
        save(f"{name}/host.xplane.pb", space(gpu(stream(kernel("gemm", 0, end)))))
    dataset = xcol.open(tmp_path)
    assert dataset.top().select("run, self_ps, share").fetchall() == [
        ("a", 10, 1.0),
        ("b", 30, 1.0),
    ]
    assert dataset.top(run="b").select("run").fetchall() == [("b",)]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"run": "x"}, "no run named 'x'"),
        ({"host": "x"}, "no host named 'x'. Choose from: train"),
        ({"device": "GPU:0"}, "no device named 'GPU:0'"),
        ({"steps": "90:99"}, "Choose from 0 to 19"),
        ({"steps": "1-5"}, "Give A:B"),
        ({"by": "layer"}, "Choose from: op"),
        ({"depth": 1}, "group by scope"),
    ],
)
def test_a_filter_that_matches_nothing_is_an_error(options, message):
    with pytest.raises(xcol.XcolError, match=message):
        xcol.open(TRAIN).top(**options)


def test_every_op_of_a_real_capture_has_its_step_and_module():
    (row,) = records(
        xcol.open(TRAIN).sql(
            "SELECT count(*) AS ops, count(step) AS stepped, list(DISTINCT module) AS modules "
            "FROM ops"
        )
    )
    plane = next(
        plane for plane in XSpace.FromString(TRAIN.read_bytes()).planes if plane.name == "/host:CPU"
    )
    stats = [stat for line in plane.lines for event in line.events for stat in event.stats]
    ops = sum(plane.stat_metadata[stat.metadata_id].name == "hlo_op" for stat in stats)
    assert row == {"ops": ops, "stepped": ops, "modules": ["jit_train_step"]}


def test_ops_that_communicate_or_wait(query):
    expected = {
        ("all-gather-done.1", "all-gather-done"): (True, True),
        ("fusion.3", "all-reduce-scatter fusion"): (True, False),
        ("async-collective-done.2", "custom fusion"): (True, True),
        ("all-to-all-start", "async-start"): (True, False),
        ("recv-done", "recv-done"): (True, True),
        ("recv-done.1", "host recv-done"): (False, True),
        ("all_reduce_grads_fusion", "loop fusion"): (False, False),
        ("psum.7", ""): (True, False),
        ("collective_mainloop_gemm", ""): (False, False),
        ("sum", "CollectiveReduceV2"): (True, False),
    }
    ops = [tpu_op(name, at, at + 1, category) for at, (name, category) in enumerate(expected)]
    rows = query(
        space(tpu(xla_ops(*ops))), "SELECT is_collective, is_wait FROM ops ORDER BY event_id"
    )
    assert dict(zip(expected, rows, strict=True)) == expected


def test_a_launch_is_no_op_even_without_a_correlation_id(query):
    trace = space(
        host(thread(cpu_op("dot", 0, 1), cpu_op("dot", 1, 2, program_id=8))),
        gpu(stream(cpu_op("dot", 2, 9))),
    )
    assert query(trace, "SELECT device_type, program_id FROM ops ORDER BY 1") == [
        ("CPU", 8),
        ("GPU", 7),
    ]
