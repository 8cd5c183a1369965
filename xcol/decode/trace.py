"""A whole trace, as the batches of the dataset's tables."""

from collections import defaultdict
from collections.abc import Callable, Generator, Iterator
from concurrent.futures import Executor
from contextlib import closing, contextmanager
from functools import partial
from typing import Any, NamedTuple

import pyarrow as pa

from xcol.decode import _native, roles
from xcol.decode.arrays import batch_from_buffers
from xcol.decode.dictionaries import PlaneDictionaries
from xcol.decode.index import Index, malformed, not_a_trace
from xcol.decode.lines import INT64_MAX, Lines, Roles
from xcol.decode.messages import MessageDecoder, batch_of, schema_of
from xcol.decode.pipeline import Nesting, decode_tasks
from xcol.decode.plan import plan_tasks
from xcol.sources.content import Content

SMALL_BATCH_BYTES = 1 << 16
BATCHES_TO_JOIN = 256


class Output(NamedTuple):
    table: str
    # Left to the caller, which can then run it on a thread of its choice.
    build: Callable[[], pa.RecordBatch]
    done: float = 0  # the further share of the file that was decoded for this
    rows: _native.Rows | None = None  # of `events`, as they are before `build`


class TraceDecoder:
    """`tables` gives them all: `dictionaries`, then `events`, then the rows of `lines`."""

    lines: Lines  # once the dictionaries are read, as they hold the start of the capture

    def __init__(self, content: Content, index: Index) -> None:
        self._content = content
        self._index = index
        self._messages = MessageDecoder()
        with self._naming_damage():
            self._records = self._messages.decode("XSpace", index.headers)
            self._planes = self._messages.decode("XPlane", (plane.header for plane in index.planes))
            self._headers = self._messages.decode("XLine", (line.header for line in index.lines))
        self._notes = {name: self._note(name) for name in ("errors", "warnings", "hostnames")}
        if not index.planes and not any(self._notes.values()):
            raise not_a_trace(content)
        self._plane_names: list[str] = self._planes.field("name").to_pylist()
        self._roles: list[Roles] = []  # of each plane
        self._capture: dict[str, int] = {}
        self._drop_events: set[tuple[int, int]] = set()  # plane index and metadata id
        self._planes_with_drops: set[str] = set()

    def summary(self) -> dict[str, Any]:
        """What is known of the trace as a whole, once `tables` has run."""
        return self._notes | {
            "event_count": self.lines.event_count,
            "start_time_ns": self.lines.start_time_ns,
            "stop_time_ns": self._capture.get("profile_stop_time"),
            "mixed_clocks": self.lines.mixed_clocks,
            "invalid_utf8": self._messages.invalid_utf8,
            "planes_with_drops": sorted(self._planes_with_drops),
            "truncated_at": self._index.truncated_at,
        }

    def tables(
        self, pool: Executor, threads: int, with_stats: bool = True, with_derived: bool = True
    ) -> Generator[Output]:
        yield from self.dictionaries(with_stats)
        yield from self.events(pool, threads, with_stats, with_derived)
        yield _ready("lines", self.lines.rows())

    def dictionaries(self, with_stats: bool) -> Iterator[Output]:
        """The planes, and all that they hold but their lines."""
        yield _ready("planes", self._plane_rows())
        with self._naming_damage():
            yield from _joined_when_small(self._dictionaries(with_stats))
        start_ns = self._capture.get("profile_start_time")
        self.lines = Lines(self._index, self._headers, self._plane_names, start_ns)

    def events(
        self,
        pool: Executor,
        threads: int,
        with_stats: bool,
        with_derived: bool = True,
        nest: bool = True,
    ) -> Generator[Output]:
        """Kinds come before their events and numbers."""
        file = self._content.plain
        # An event on any line may tell of drops.
        tasks = plan_tasks(
            self.lines.timelines(self._roles, with_derived or bool(self._drop_events))
        )
        decoded = decode_tasks(file, tasks, pool, threads, with_stats, nest, self.lines.recount)
        with self._naming_damage(), closing(decoded), Nesting() as nesting:
            for task, batch, new_kinds in decoded:
                if memoryview(new_kinds):
                    kinds = self._messages.decode("Kinds", [(0, new_kinds)]).field(0).values
                    self._note_drops(kinds)
                    yield _ready("kinds", batch_of("Kind", kinds))
                if with_stats:
                    yield Output("numbers", partial(_number_rows, batch), task.size / file.size)
                for rows in nesting.add(task, batch) if nest else [batch]:
                    yield Output("events", partial(_event_rows, rows), rows=rows)

    @contextmanager
    def _naming_damage(self) -> Iterator[None]:
        try:
            yield
        except _native.MalformedError as error:
            raise malformed(self._content, error) from None

    def _dictionaries(self, with_stats: bool) -> Iterator[tuple[str, pa.RecordBatch]]:
        for plane_index, plane in enumerate(self._index.planes):
            on_host = with_stats and roles.is_host(self._plane_names[plane_index])
            reader = PlaneDictionaries(self._content.plain, self._messages, plane_index, on_host)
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


def _event_rows(rows: _native.Rows) -> pa.RecordBatch:
    return batch_from_buffers(schema_of("Event"), *rows.event_columns())


def _number_rows(batch: _native.Batch) -> pa.RecordBatch:
    return batch_from_buffers(schema_of("Number"), *batch.number_columns())
