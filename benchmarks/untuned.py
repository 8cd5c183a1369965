"""Traces of awkward shapes. Each maker takes the file to write and how much to put in it."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from benchmarks import seeds, wire
from benchmarks.repeat import CHUNK_EVENTS, FRESH, Repeater
from benchmarks.wire import Message, XSpace

SLOT_PS = 100 * seeds.US
NAMES = 500


def op_names(path: Path, count: int) -> None:
    """A TPU core that runs `count` distinct ops with long HLO text, in five steps."""
    space, writer = XSpace(), wire.Writer(path)
    plane = seeds.tpu_core(space, 0)
    plane.line("XLA Modules")
    plane.line("XLA Ops")
    module = plane.event_id(f"jit_step({seeds.PROGRAM})")
    ids = np.array([plane.event_id(seeds.tpu_op(plane, n, operands=6)) for n in range(count)])
    random, length = np.random.default_rng(0), count * SLOT_PS
    for step in range(5):
        writer.add(0, 0, wire.events(*np.array([[module], [step * length], [length]])))
        starts = step * length + np.arange(count) * SLOT_PS
        writer.add(0, 1, wire.events(ids, starts, random.integers(1, SLOT_PS, count)))
    writer.finish(space)


def many_lines(path: Path, count: int) -> None:
    """`count` threads of 200 events."""
    space, _, writer = _host(path, lines=count)
    random = np.random.default_rng(0)
    for line in range(count):
        writer.add(0, line, wire.events(*_calls(random, np.arange(200))))
    writer.finish(space)


def huge_line(path: Path, count: int) -> None:
    """One thread of `count` events, all inside its first one."""
    space, _, writer = _host(path)
    random = np.random.default_rng(0)
    writer.add(0, 0, wire.events(*np.array([[1], [0], [(count + 1) * SLOT_PS]])))
    for numbers in _chunks(np.arange(count)):
        writer.add(0, 0, wire.events(*_calls(random, numbers)))
    writer.finish(space)


def unsorted(path: Path, count: int) -> None:
    """One thread of `count` events in random order."""
    space, _, writer = _host(path)
    random = np.random.default_rng(0)
    for numbers in _chunks(random.permutation(count)):
        writer.add(0, 0, wire.events(*_calls(random, numbers)))
    writer.finish(space)


def unique_strings(path: Path, count: int) -> None:
    """`count` events, each with a text stat that no other has."""
    space, plane, writer = _host(path)
    random = np.random.default_rng(0)
    for numbers in _chunks(np.arange(count)):
        ids = np.full(len(numbers), plane.stat_id("request"))
        stats = wire.text_stats(ids, random.integers(1 << 62, size=len(ids)), b"/v1/predict/")
        writer.add(0, 0, wire.events(*_calls(random, numbers), stats))
    writer.finish(space)


def hlo_protos(path: Path, size: int, capture: Message) -> None:
    """A CPU run that recompiles in every step, until its HLO protos fill `size` bytes."""
    _keep_first_step(capture)
    repeater = Repeater(capture, FRESH | {"program_id": "program_id"})
    plane = next(plane for plane in capture.planes if plane.name == "/host:metadata")
    module = max(plane.event_metadata.values(), key=lambda entry: entry.ByteSize())
    name, program = module.name.removesuffix(")").split("(")
    count, first = max(2, size // module.ByteSize()), max(plane.event_metadata)
    for repeat in range(1, count):
        entry = plane.event_metadata[first + repeat]
        entry.CopyFrom(module)
        copy = int(program) + repeat * repeater.strides.of("program_id", int(program))
        entry.id, entry.name = first + repeat, f"{name}({copy})"
        for stat in entry.stats:
            if plane.stat_metadata[stat.metadata_id].name == "program_id":
                setattr(stat, stat.WhichOneof("value"), copy)
    repeater.write(path, count=count)


def _keep_first_step(capture: Message) -> None:
    host = next(plane for plane in capture.planes if plane.name == "/host:CPU")
    events = [(line.timestamp_ns * 1000, event) for line in host.lines for event in line.events]
    end = min(
        origin + event.offset_ps + event.duration_ps
        for origin, event in events
        if host.event_metadata[event.metadata_id].name == "train"
    )
    for line in host.lines:
        del line.events[sum(line.timestamp_ns * 1000 + e.offset_ps < end for e in line.events) :]


def _host(path: Path, lines: int = 1) -> tuple[Message, seeds.Plane, wire.Writer]:
    space = XSpace(hostnames=["host"])
    plane = seeds.Plane(space, "/host:CPU")
    for number in range(NAMES):
        plane.event_id(f"$model.py:{number} function_{number}")
    for number in range(lines):
        plane.line(f"worker/{number}")
    return space, plane, wire.Writer(path)


def _calls(random: np.random.Generator, numbers: np.ndarray) -> tuple[np.ndarray, ...]:
    """Ids, starts and durations of the events with these numbers. They nest four deep."""
    slot, depth = np.divmod(numbers, 4)
    edge = SLOT_PS // 10
    before, after = depth * edge + random.integers(0, edge // 1000, (2, len(numbers))) * 1000
    ids = random.integers(1, NAMES + 1, len(numbers))
    return ids, slot * SLOT_PS + before, SLOT_PS - before - after


def _chunks(numbers: np.ndarray) -> Iterator[np.ndarray]:
    return (numbers[at : at + CHUNK_EVENTS] for at in range(0, len(numbers), CHUNK_EVENTS))
