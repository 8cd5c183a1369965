"""Grow a trace by repeating it along time, so that no two repeats are alike.

Each repeat stretches every gap between two instants of the seed by its own random factor. That
varies all durations, yet keeps the order of all instants: nesting and sorting survive.
"""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa

from benchmarks import wire
from benchmarks.wire import Message, XEvent, XStat

JITTER = 0.1
CHUNK_EVENTS = 400_000

# Stats that get new values in each repeat. Those that link events share a counter.
FRESH = {name: name for name in ("correlation_id", "run_id", "flow", "id", "addr", "step_num")}
FRESH |= {"_p": "link", "_c": "link", "group_id": "group", "step_name": "group"}
# Allocator counts, and the way each moves when more memory is in use.
ALLOCATOR = {"bytes_allocated": 1, "peak_bytes_in_use": 1, "bytes_available": -1}
DEVICE_CLOCK = ("device_offset_ps", "device_duration_ps")


@dataclass
class Repeats:
    """What sets some consecutive repeats apart. Each array has a row for each of them."""

    numbers: np.ndarray
    extra_bytes: np.ndarray
    instants: np.ndarray  # of the seed, sorted
    moved: np.ndarray  # where each instant lies in each repeat

    def time(self, seed_times: np.ndarray) -> np.ndarray:
        return self.moved[:, np.searchsorted(self.instants, seed_times)]


class Line:
    """A line of the seed, split into constant bytes and the numbers that vary."""

    def __init__(self, plane: Message, line: Message, strides: "Strides") -> None:
        self.origin = line.timestamp_ns * 1000
        spans = [(e.metadata_id, e.offset_ps, e.duration_ps, len(e.stats)) for e in line.events]
        self.ids, offsets, durations, self.stat_counts = np.array(spans).T
        self.starts = self.origin + offsets
        self.ends = self.starts + durations

        constant, number, text = [], [], []  # each row begins with the stat's position
        position = 0
        for event in line.events:
            values = dict(_values(plane, event))
            start, duration = (values.get(name) for name in DEVICE_CLOCK)
            for stat, (name, value) in zip(event.stats, _values(plane, event), strict=True):
                kind = stat.WhichOneof("value")
                stride, sign, since, until = strides.of(name, value), ALLOCATOR.get(name, 0), 0, 0
                if name in DEVICE_CLOCK and None not in (start, duration):
                    value = 0
                    since, until = (
                        (0, start) if name == DEVICE_CLOCK[0] else (start, start + duration)
                    )
                if value is None or not (stride or sign or until):
                    constant.append((position, XEvent(stats=[stat]).SerializeToString()))
                elif kind == "str_value":
                    text.append((position, stat.metadata_id, value, stride))
                else:
                    key = wire.tag(XStat, kind)[0]
                    number.append(
                        (position, stat.metadata_id, key, value, stride, sign, since, until)
                    )
                position += 1

        self.constant_at = np.array([row[0] for row in constant], np.int64)
        self.constant = pa.array([row[1] for row in constant], wire.BYTES)
        self.number = np.array(number, np.int64).reshape(-1, 8).T
        self.text = np.array(text, np.int64).reshape(-1, 4).T

    def instants(self) -> np.ndarray:
        *_, since, until = self.number
        return np.concatenate([self.starts, self.ends, since, until])

    def encode(self, repeats: Repeats) -> pa.Array:
        count = len(repeats.numbers)

        at, ids, keys, value, stride, sign, since, until = self.number
        values = value + stride * repeats.numbers + sign * repeats.extra_bytes
        timed = until > 0
        values[:, timed] = repeats.time(until[timed]) - np.where(
            since[timed] > 0, repeats.time(since[timed]), 0
        )
        keys = wire.varints(np.tile(keys, count))
        columns = [(at, wire.stats(np.tile(ids, count), keys, wire.varints(values.ravel())))]

        at, ids, value, stride = self.text
        values = value + stride * repeats.numbers
        columns.append((at, wire.text_stats(np.tile(ids, count), values.ravel())))

        # Put all the stats back in their order.
        source = np.empty((count, self.stat_counts.sum()), np.int64)
        source[:, self.constant_at] = np.arange(len(self.constant))
        pool = self.constant
        for at, column in columns:
            source[:, at] = len(pool) + np.arange(len(column)).reshape(count, len(at))
            pool = pa.concat_arrays([pool, column])
        stats = wire.join_runs(pool.take(source.ravel()), np.tile(self.stat_counts, count))

        starts, ends = repeats.time(self.starts).ravel(), repeats.time(self.ends).ravel()
        return wire.events(np.tile(self.ids, count), starts - self.origin, ends - starts, stats)


class Strides:
    """How far an id moves from one repeat to the next. Equal ids move alike, so links hold."""

    def __init__(self, space: Message, fresh: dict[str, str]) -> None:
        seen = defaultdict(set)
        for plane in space.planes:
            for event in (event for line in plane.lines for event in line.events):
                for name, value in _values(plane, event):
                    if name in fresh and value is not None:
                        seen[fresh[name]].add(value)
        spans = {counter: max(ids) - min(ids) + 1 for counter, ids in seen.items()}
        self._spans = {name: spans[counter] for name, counter in fresh.items() if counter in spans}

    def of(self, name: str, value: int | None) -> int:
        if value is None or name not in self._spans:
            return 0
        if self._spans[name] < 1 << 20:  # a counter: count on
            return self._spans[name]
        # A multiple of 256 keeps an address aligned, and the direction bits of a flow.
        if abs(value) < 1 << 48:
            return 256 * 1009
        return _signed((value | 1) * 0x9E3779B97F4A7C15 << 8)  # a hash: stay random


class Repeater:
    """Writes traces of any size from one seed, which must have no aggregate events."""

    def __init__(self, seed: Message, fresh: dict[str, str] = FRESH) -> None:
        self.seed = seed
        self.strides = Strides(seed, fresh)
        self._lines = {
            (p, n): Line(plane, line, self.strides)
            for p, plane in enumerate(seed.planes)
            for n, line in enumerate(plane.lines)
            if line.events
        }
        instants = np.unique(np.concatenate([line.instants() for line in self._lines.values()]))
        self._instants = instants[instants > 0]
        self._chunk = max(1, CHUNK_EVENTS // sum(len(line.ids) for line in self._lines.values()))
        self._event_bytes = sum(seed.planes[p].lines[n].ByteSize() for p, n in self._lines)

    def write(self, path: Path, *, size: int = 0, count: int = 1, variant: int = 0) -> None:
        """Write as many repeats as come nearest to `size` bytes, but at least `count`."""
        random = np.random.default_rng(variant)
        writer = wire.Writer(path)
        size -= self.seed.ByteSize() - self._event_bytes
        first, span = self._instants[0], self._instants[-1] - self._instants[0]
        gaps = np.r_[span // 100_000 * 1000 + 1000, np.diff(self._instants)]
        now, done, bytes_each = first, 0, self._event_bytes

        while (left := max(count - done, round((size - writer.size) / bytes_each))) > 0:
            rows = min(left, self._chunk)
            # Whole nanoseconds, as the host's clock has nothing finer.
            jitter = np.rint(random.uniform(-JITTER, JITTER, (rows, len(gaps))) * gaps / 1000)
            moved = now + (gaps + jitter.astype(np.int64) * 1000).cumsum().reshape(rows, -1)
            numbers = np.arange(done, done + rows)[:, None]
            extra_bytes = 256 * random.integers(0, 1 << 16, (rows, 1))
            repeats = Repeats(numbers, extra_bytes, self._instants, moved)
            for place, line in self._lines.items():
                writer.add(*place, line.encode(repeats))
            now, done = moved[-1, -1], done + rows
            bytes_each = writer.size / done

        space = wire.XSpace()
        space.CopyFrom(self.seed)
        for plane in space.planes:
            for line in plane.lines:
                line.ClearField("duration_ps")
            for stat in plane.stats:
                if plane.stat_metadata[stat.metadata_id].name == "profile_stop_time":
                    stat.uint64_value += int(now - first - span) // 1000
        if variant:
            space.hostnames[:] = [f"host{variant}"]
        writer.finish(space)


def _values(plane: Message, event: Message) -> Iterator[tuple[str, int | None]]:
    """The name of each stat, and its value if that is an integer, also one written as text."""
    for stat in event.stats:
        kind, value = stat.WhichOneof("value"), None
        if kind in ("int64_value", "uint64_value") or stat.str_value.isdecimal():
            value = _signed(int(getattr(stat, kind)))
        yield plane.stat_metadata[stat.metadata_id].name, value


def _signed(value: int) -> int:
    return (value + 2**63) % 2**64 - 2**63
