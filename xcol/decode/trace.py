"""A whole trace, as the batches of the dataset's tables."""

from collections import Counter, defaultdict
from collections.abc import Callable, Generator, Iterator
from concurrent.futures import Executor
from contextlib import ExitStack, closing
from functools import partial
from typing import Any, NamedTuple

import pyarrow as pa

from xcol import limits
from xcol.decode import _native, roles
from xcol.decode.arrays import batch_from_buffers
from xcol.decode.dictionaries import PlaneDictionaries
from xcol.decode.index import Index, malformed, not_a_trace, window_on
from xcol.decode.messages import MessageDecoder, batch_of, schema_of
from xcol.decode.plan import Piece, Task, plan_tasks
from xcol.decode.threads import MAX_BATCHES_AHEAD, map_ahead
from xcol.errors import TraceError
from xcol.sources.content import Content

INT64_MAX = 2**63 - 1
# A line stamped later than this is in epoch time: picoseconds since 1970 do not fit an int64.
EPOCH_NS = INT64_MAX // 1000
SMALL_BATCH_BYTES = 1 << 16
BATCHES_TO_JOIN = 256
Work = tuple[Task, _native.KindFinder]


class Output(NamedTuple):
    table: str
    # Left to the caller, which can then run it on a thread of its choice.
    build: Callable[[], pa.RecordBatch]
    events: int = 0  # how many more were decoded for this, as a measure of progress
    rows: _native.Rows | None = None  # of `events`, as they are before `build`


class TraceDecoder:
    """`tables` yields the planes, their dictionaries, the lines, then kinds before their events."""

    def __init__(self, content: Content, index: Index) -> None:
        self.content = content
        self._index = index
        self._messages = MessageDecoder()
        try:
            self._records = self._messages.decode("XSpace", index.headers)
            self._planes = self._messages.decode("XPlane", (plane.header for plane in index.planes))
            self._lines = self._messages.decode("XLine", (line.header for line in index.lines))
        except _native.MalformedError as error:
            raise malformed(content, error) from None
        self._notes = {name: self._note(name) for name in ("errors", "warnings", "hostnames")}
        if not index.planes and not any(self._notes.values()):
            raise not_a_trace(content)
        self._plane_names: list[str] = self._planes.field("name").to_pylist()
        self._event_counts = [sum(run.size for run in line.runs) for line in index.lines]
        self.event_count = sum(self._event_counts)
        if self.event_count > limits.EVENTS:
            raise TraceError(
                f"has over {limits.EVENTS:,} events, xcol's limit. Capture fewer steps."
            )
        self._roles: list[tuple[_native.IdFlags, _native.IdFlags]] = []  # of each plane
        self._capture: dict[str, int] = {}
        self._drop_events: set[tuple[int, int]] = set()  # plane index and metadata id
        self._planes_with_drops: set[str] = set()
        self.start_time_ns: int | None = None
        self.mixed_clocks = False

    def summary(self) -> dict[str, Any]:
        """What is known of the trace as a whole, once `tables` has run."""
        return self._notes | {
            "event_count": self.event_count,
            "start_time_ns": self.start_time_ns,
            "stop_time_ns": self._capture.get("profile_stop_time"),
            "mixed_clocks": self.mixed_clocks,
            "invalid_utf8": self._messages.invalid_utf8,
            "planes_with_drops": sorted(self._planes_with_drops),
            "truncated_at": self._index.truncated_at,
        }

    def tables(
        self,
        pool: Executor,
        threads: int,
        *,
        with_stats: bool = True,
        with_derived_events: bool = True,
        nest: bool = True,
    ) -> Generator[Output]:
        try:
            yield _ready("planes", self._plane_rows())
            yield from _joined_when_small(self._dictionaries(with_stats))
            line_rows, timelines = self._lay_out_lines(
                with_derived_events or bool(self._drop_events)
            )
            yield _ready("lines", line_rows)
            yield from self._events(plan_tasks(timelines), pool, threads, with_stats, nest)
        except _native.MalformedError as error:
            raise malformed(self.content, error) from None

    def _dictionaries(self, with_stats: bool) -> Iterator[tuple[str, pa.RecordBatch]]:
        for plane_index, plane in enumerate(self._index.planes):
            on_host = with_stats and roles.is_host(self._plane_names[plane_index])
            reader = PlaneDictionaries(self.content.plain, self._messages, plane_index, on_host)
            yield from reader.read(plane.runs, with_stats)
            self._note_capture(plane_index, reader.capture_stats)
            self._drop_events.update((plane_index, key) for key in reader.drop_events)
            self._roles.append(reader.roles())

    def _note(self, name: str) -> list[str]:
        texts = self._records.field(name).values.to_pylist()
        # Each Riegeli record repeats them.
        return list(dict.fromkeys(texts)) if len(self._records) > 1 else texts

    def _plane_rows(self) -> pa.RecordBatch:
        records = [plane.parent for plane in self._index.planes]
        return batch_of(
            "Plane", self._planes, plane_index=range(len(records)), record_index=records
        )

    def _note_capture(self, plane_index: int, names: dict[int, str]) -> None:
        for stat in self._planes[plane_index]["stats"].as_py() if names else ():
            name, value = (
                names.get(stat["metadata_id"]),
                stat["uint64_value"] or stat["int64_value"],
            )
            if name == "dropped_traces" and value:
                self._planes_with_drops.add(self._plane_names[plane_index])
            elif name and value and 0 < value <= INT64_MAX:
                self._capture.setdefault(name, value)

    def _note_drops(self, kinds: pa.StructArray) -> None:
        """Every answer warns of drops, so they are noted here rather than looked for each time."""
        if self._drop_events:
            keys = (kinds.field(name).to_pylist() for name in ("plane_index", "metadata_id"))
            for plane_index, _ in self._drop_events.intersection(zip(*keys, strict=True)):
                self._planes_with_drops.add(self._plane_names[plane_index])

    def _bases_ps(self) -> list[int]:
        """Where each line's offsets count from, after the trace's origin."""
        stamps = self._lines.field("timestamp_ns").to_pylist()
        used = [stamp for stamp, count in zip(stamps, self._event_counts, strict=True) if count]
        epoch_stamps = [stamp for stamp in used if stamp >= EPOCH_NS]
        self.start_time_ns = self._capture.get("profile_start_time")
        if self.start_time_ns is None and epoch_stamps:
            self.start_time_ns = min(epoch_stamps)
            self.mixed_clocks = len(epoch_stamps) < len(used)
        origin = self.start_time_ns or 0
        bases = [
            1000 * (stamp - origin if stamp >= EPOCH_NS else stamp) if count else 0
            for stamp, count in zip(stamps, self._event_counts, strict=True)
        ]
        if any(abs(base) > INT64_MAX for base in bases):
            raise TraceError(
                "has a line whose time int64 picoseconds (106 days) cannot hold. "
                "Check the clock of the program that wrote it."
            )
        return bases

    def _lay_out_lines(self, with_derived: bool) -> tuple[pa.RecordBatch, list[list[Piece]]]:
        # A plane goes on in a later record under the same name.
        seen: Counter[tuple[int, str]] = Counter()
        plane_keys = []
        for plane, name in zip(self._index.planes, self._plane_names, strict=True):
            seen[plane.parent, name] += 1
            plane_keys.append((name, seen[plane.parent, name]))

        bases = self._bases_ps()
        ids, names = (self._lines.field(name).to_pylist() for name in ("id", "name"))
        timeline_numbers: dict[tuple, int] = {}
        timeline_names: dict[int, str] = {}
        timelines: defaultdict[int, list[Piece]] = defaultdict(list)
        derived, numbers = [], []
        event_id = 0
        for at, (plane_index, _, runs) in enumerate(self._index.lines):
            timeline = timeline_numbers.setdefault(
                (plane_keys[plane_index], ids[at]), len(timeline_numbers)
            )
            line = (
                self._plane_names[plane_index],
                ids[at],
                names[at] or timeline_names.get(timeline, ""),
            )
            timeline_names[timeline] = line[-1]
            numbers.append(timeline)
            derived.append(roles.is_derived(*line))
            context = _native.LineContext(
                plane_index,
                at,
                timeline,
                bases[at],
                roles.ops_on(*line),
                *self._roles[plane_index],
            )
            for run in runs:
                timelines[timeline].append(Piece(run, event_id, bases[at], context))
                event_id += run.size
        rows = batch_of(
            "Line",
            self._lines,
            plane_index=[line.parent for line in self._index.lines],
            line_index=range(len(bases)),
            base_ps=bases,
            event_count=self._event_counts,
            is_derived=derived,
        )
        wanted = {
            number
            for number, is_derived in zip(numbers, derived, strict=True)
            if with_derived or not is_derived
        }
        return rows, [pieces for number, pieces in timelines.items() if number in wanted]

    def _decode(self, work: Work, nest: bool) -> tuple[Work, _native.Batch]:
        task, finder = work
        batch = _native.Batch(task.event_count, finder)
        window = window_on(self.content.plain)
        for run, first_event_id, _, line in task.pieces:
            batch.decode(window, run, first_event_id, line)
        if nest and not task.needs_sort:
            batch.arrange()
        return work, batch

    def _events(
        self, tasks: Iterator[Task], pool: Executor, threads: int, with_stats: bool, nest: bool
    ) -> Iterator[Output]:
        kinds, nester = _native.KindTable(), _native.Nester()
        sorter = None
        idle: list[_native.KindFinder] = []
        work = ((task, idle.pop() if idle else _native.KindFinder(with_stats)) for task in tasks)
        decoded = map_ahead(
            pool, partial(self._decode, nest=nest), work, min(threads, MAX_BATCHES_AHEAD)
        )
        with closing(decoded), ExitStack() as sorting:
            for (task, finder), batch in decoded:
                message = memoryview(batch.share_kinds(kinds))
                idle.append(finder)
                if message:
                    new_kinds = self._messages.decode("Kinds", [(0, message.obj)]).field(0).values
                    self._note_drops(new_kinds)
                    yield _ready("kinds", batch_of("Kind", new_kinds))
                if with_stats:
                    yield Output("numbers", partial(_number_rows, batch), task.event_count)
                if not (nest and task.needs_sort):
                    if nest:
                        nester.nest(batch, task.next_start)
                    yield _event_output(batch)
                    continue
                if sorter is None:
                    from xcol.decode.sort import TimelineSorter

                    sorter = sorting.enter_context(TimelineSorter())
                sorter.add(batch)
                if task.next_start is None:
                    for rows in sorter.in_order():
                        nester.nest(rows, -INT64_MAX)
                        yield _event_output(rows)
                    nester.nest(rest := _native.Rows(), None)
                    yield _event_output(rest)
                    sorting.close()
                    sorter = None


def _ready(table: str, batch: pa.RecordBatch) -> Output:
    return Output(table, lambda: batch)


def _joined_when_small(batches: Iterator[tuple[str, pa.RecordBatch]]) -> Iterator[Output]:
    """A batch takes kilobytes however few its rows, and a trace may have thousands of planes."""
    waiting: defaultdict[str, list[pa.RecordBatch]] = defaultdict(list)
    for table, batch in batches:
        if batch.get_total_buffer_size() > SMALL_BATCH_BYTES:
            yield _ready(table, batch)
            continue
        waiting[table].append(batch)
        if len(waiting[table]) == BATCHES_TO_JOIN:
            yield _ready(table, pa.concat_batches(waiting.pop(table)))
    yield from (_ready(table, pa.concat_batches(rest)) for table, rest in waiting.items())


def _event_output(rows: _native.Rows) -> Output:
    def build() -> pa.RecordBatch:
        return batch_from_buffers(schema_of("Event"), *rows.event_columns())

    return Output("events", build, rows=rows)


def _number_rows(batch: _native.Batch) -> pa.RecordBatch:
    return batch_from_buffers(schema_of("Number"), *batch.number_columns())
