"""Small made-up TPU and GPU traces, which stand in for the real samples."""

import random

from benchmarks.wire import Message, XSpace

US = 1_000_000  # picoseconds
STEPS, OPS, DEVICES = 4, 60, 2
STEP_PS = 4000 * US
PROGRAM = 12190760917235803885


class Plane:
    """Builds a plane from names, and keeps its dictionaries."""

    def __init__(self, space: Message, name: str, **stats: object) -> None:
        self.message = space.planes.add(name=name)
        self._event_ids: dict[str, int] = {}
        self._stat_ids: dict[str, int] = {}
        self._add_stats(self.message, stats)

    def line(self, name: str) -> Message:
        return self.message.lines.add(id=len(self.message.lines) + 1, name=name)

    def stat_id(self, name: str) -> int:
        if name not in self._stat_ids:
            entry = self.message.stat_metadata[len(self._stat_ids) + 1]
            entry.id = self._stat_ids[name] = len(self._stat_ids) + 1
            entry.name = name
        return self._stat_ids[name]

    def event_id(self, name: str, display_name: str = "", **stats: object) -> int:
        if name not in self._event_ids:
            entry = self.message.event_metadata[len(self._event_ids) + 1]
            entry.id = self._event_ids[name] = len(self._event_ids) + 1
            entry.name, entry.display_name = name, display_name
            self._add_stats(entry, stats)
        return self._event_ids[name]

    def event(self, line: Message, name: str, start: int, duration: int, **stats: object) -> None:
        event = line.events.add(metadata_id=self.event_id(name), offset_ps=start)
        event.duration_ps = duration
        self._add_stats(event, stats)

    def _add_stats(self, owner: Message, stats: dict[str, object]) -> None:
        for name, value in stats.items():
            kind = {int: "uint64_value", float: "double_value", str: "str_value"}[type(value)]
            owner.stats.add(metadata_id=self.stat_id(name), **{kind: value})


def tpu_core(space: Message, core: int) -> Plane:
    return Plane(
        space,
        f"/device:TPU:{core}",
        device_type_string="TPU v6 Lite",
        peak_teraflops_per_second=918.0,
        peak_hbm_bw_gigabytes_per_second=1638.0,
    )


def tpu_op(plane: Plane, index: int, operands: int = 2) -> str:
    """Describe an op in the plane's dictionary, and return its name: its HLO text."""
    opcode, category = ("all-reduce",) * 2 if index % 20 == 19 else ("fusion", "loop fusion")
    shape = f"bf16[{128 * (1 + index % 16)},4096]{{1,0:T(8,128)(2,1)}}"
    arguments = ", ".join(f"{shape} %param.{index * 7 + n}" for n in range(operands))
    text = f"%{opcode}.{index} = {shape} {opcode}({arguments}), calls=%computation.{index}"
    plane.event_id(
        text,
        f"{opcode}.{index}",
        hlo_category=category,
        program_id=PROGRAM,
        symbol_id=index + 1,
        tf_op=f"jit(step)/layer{index // 10 % 100}/block{index // 1000}/dot_general:",
        source=f"model.py:{10 + index % 500}",
        shape_with_layout=shape,
        flops=(1 + index % 97) << 24,
        bytes_accessed=(1 + index % 89) << 16,
    )
    return text


def tpu() -> Message:
    space = XSpace(hostnames=["host"])
    for core in range(DEVICES):
        plane = tpu_core(space, core)
        modules, ops = plane.line("XLA Modules"), plane.line("XLA Ops")
        for step in range(STEPS):
            spans = _spans(step)
            first, length = spans[0][0], sum(spans[-1]) - spans[0][0]
            link = {"run_id": step, "_ct": 12, "_c": step * DEVICES + core}
            plane.event(modules, f"jit_step({PROGRAM})", first, length, **link)
            for index, (start, duration) in enumerate(spans):
                clock = {"device_offset_ps": start - 1250, "device_duration_ps": duration}
                plane.event(ops, tpu_op(plane, index), start, duration, **clock)

    host = Plane(space, "/host:CPU")
    thread = host.line("python")
    for step in range(STEPS):
        start = _mark_step(host, thread, step)
        for core in range(DEVICES):
            link = {"run_id": step, "_pt": 12, "_p": step * DEVICES + core}
            host.event(thread, "TpuExecute", start + core * 10 * US, 8 * US, **link)
    _allocate(host, index_on_host=0)
    return space


def gpu() -> Message:
    space = XSpace(hostnames=["host"])
    host = Plane(space, "/host:CPU")
    thread = host.line("python")
    devices = [
        Plane(space, f"/device:GPU:{n}", clock_rate=1530000, core_count=80, compute_cap_major=7)
        for n in range(DEVICES)
    ]
    streams = [(device, device.line("Stream #1(Compute)")) for device in devices]
    launch = 0
    for step in range(STEPS):
        now = _mark_step(host, thread, step)
        for index, (start, duration) in enumerate(_spans(step)):
            kernel = "ncclAllReduceRingLLKernel" if index % 20 == 19 else f"gemm_{index % 7}"
            for device, stream in streams:
                launch, now = launch + 1, now + 3 * US
                host.event(thread, "cuLaunchKernel", now, 2 * US, correlation_id=launch)
                stats = {
                    "correlation_id": launch,
                    "tf_op": f"model/layer{index // 10}/MatMul_{index}:MatMul",
                    "kernel_details": f"regs:64 static_shared:0 grid:{index + 1},1,1 block:128,1,1",
                }
                device.event(stream, kernel, start, duration, **stats)
    _allocate(host, allocator_name="GPU_0_bfc")
    return space


def _spans(step: int) -> list[tuple[int, int]]:
    """The start and duration of each op of a step."""
    durations = random.Random(0).choices(range(5 * US, 48 * US, 1250), k=OPS)
    return [(step * STEP_PS + (200 + 50 * n) * US, length) for n, length in enumerate(durations)]


def _mark_step(host: Plane, thread: Message, step: int) -> int:
    """Annotate a step, and return a time early in it."""
    start = step * STEP_PS + 10 * US
    host.event(thread, "train", start, STEP_PS - 100 * US, step_num=step, _r=1)
    return start + US


def _allocate(host: Plane, **allocator: object) -> None:
    """In each step, allocate some blocks and then release them."""
    line, size, blocks = host.line("allocator"), 1 << 20, 10
    for step in range(STEPS):
        for turn in range(2 * blocks):
            held = turn + 1 if turn < blocks else 2 * blocks - turn - 1
            host.event(
                line,
                "MemoryAllocation" if turn < blocks else "MemoryDeallocation",
                step * STEP_PS + (20 + 100 * turn) * US,
                US,
                bytes_reserved=0,
                bytes_allocated=held * size,
                bytes_available=(16 << 30) - held * size,
                requested_bytes=size,
                allocation_bytes=size,
                addr=(1 << 40) + turn % blocks * size,
                **allocator,
            )
