"""Tiny traces for tests, built with protobuf's own classes. Times are picoseconds.

trace = space(gpu(stream(kernel("gemm", 0, 10))), host(thread(step(0, 0, 12))))
"""

from typing import NamedTuple

from xcol.protos import message_class

XSpace = message_class("xcol.xplane.XSpace")
HloProto = message_class("xcol.hlo.HloProto")


class Event(NamedTuple):
    name: str
    start: int
    end: int
    stats: dict
    metadata_stats: dict
    display_name: str


class Line(NamedTuple):
    name: str
    events: tuple
    id: int | None
    timestamp_ns: int


class Plane(NamedTuple):
    name: str
    lines: tuple
    stats: dict
    entries: tuple = ()  # dictionary entries that no event points at


def event(name, start, end=None, /, metadata=None, display_name="", **stats):
    return Event(name, start, start if end is None else end, stats, metadata or {}, display_name)


def kernel(name, start, end, /, **stats):
    stats.setdefault(
        "kernel_details", "regs:32 static_shared:8 dynamic_shared:16 grid:2,1,1 block:64,1,1"
    )
    return event(name, start, end, **stats)


def tpu_op(name, start, end, category="loop fusion", device=None, **metadata):
    """`device` is the op's (start, end) on the device clock."""
    clock = (
        {"device_offset_ps": device[0], "device_duration_ps": device[1] - device[0]}
        if device
        else {}
    )
    metadata = {"hlo_category": category, "program_id": 7} | metadata
    return event(f"%{name} = f32[8] op()", start, end, metadata, name, **clock)


def cpu_op(name, start, end, /, **stats):
    return event(
        name, start, end, **{"hlo_op": name, "hlo_module": "jit_f", "program_id": 7} | stats
    )


def step(number, start, end, name="train"):
    return event(name, start, end, _r=1, step_num=number)


def line(name, *events, id=None, timestamp_ns=0):
    return Line(name, events, id, timestamp_ns)


def thread(*events, **options):
    return line("python", *events, **options)


def stream(*events, **options):
    return line("Stream #1(Compute)", *events, **options)


def xla_ops(*events):
    return line("XLA Ops", *events)


def xla_modules(*events):
    return line("XLA Modules", *events)


def plane(name, /, *lines, **stats):
    return Plane(name, lines, stats)


def host(*lines, **stats):
    return plane("/host:CPU", *lines, **stats)


def gpu(*lines, number=0, **stats):
    return plane(f"/device:GPU:{number}", *lines, **stats)


def tpu(*lines, number=0, **stats):
    return plane(f"/device:TPU:{number}", *lines, **stats)


def captured(start_ns, stop_ns=None):
    stop_ns = start_ns + 10**9 if stop_ns is None else stop_ns
    return plane("Task Environment", profile_start_time=start_ns, profile_stop_time=stop_ns)


def programs(protos):
    """/host:metadata with these HloProto messages, by names such as `jit_f(7)`."""
    entries = [
        event(name, 0, 0, {"Hlo Proto": proto.SerializeToString()})
        for name, proto in protos.items()
    ]
    return Plane("/host:metadata", (), {}, tuple(entries))


def space(*planes, errors=(), warnings=()):
    """The bytes of a trace file."""
    message = XSpace(errors=errors, warnings=warnings)
    for described in planes:
        _fill_plane(message.planes.add(name=described.name), described)
    return message.SerializeToString(deterministic=True)


def _fill_plane(message, described):
    stat_ids, event_ids = {}, {}

    def add_stats(target, stats):
        for name, value in stats.items():
            key = stat_ids.setdefault(name, len(stat_ids) + 1)
            message.stat_metadata[key].id, message.stat_metadata[key].name = key, name
            field = {float: "double", str: "str", bytes: "bytes"}.get(type(value))
            field = field or ("uint64" if value >= 2**63 else "int64")
            target.add(metadata_id=key, **{f"{field}_value": value})

    def metadata_id(item):
        identity = item.name, item.display_name, tuple(item.metadata_stats.items())
        if identity not in event_ids:
            key = event_ids[identity] = len(event_ids) + 1
            entry = message.event_metadata[key]
            entry.id, entry.name, entry.display_name = key, item.name, item.display_name
            add_stats(entry.stats, item.metadata_stats)
        return event_ids[identity]

    add_stats(message.stats, described.stats)
    for entry in described.entries:
        metadata_id(entry)
    for place, (name, events, line_id, timestamp_ns) in enumerate(described.lines, 1):
        added = message.lines.add(
            id=place if line_id is None else line_id, name=name, timestamp_ns=timestamp_ns
        )
        for item in events:
            times = {"offset_ps": item.start, "duration_ps": item.end - item.start}
            add_stats(added.events.add(metadata_id=metadata_id(item), **times).stats, item.stats)


def varint(value):
    value &= 2**64 - 1
    return bytes([value]) if value < 0x80 else bytes([value & 0x7F | 0x80]) + varint(value >> 7)


def field(number, value):
    """One field on the wire, for what protobuf's classes would not write: an integer or bytes."""
    if isinstance(value, int):
        return varint(number << 3) + varint(value)
    return varint(number << 3 | 2) + varint(len(value)) + value
