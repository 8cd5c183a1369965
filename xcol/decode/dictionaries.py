"""A plane's two dictionaries, and the HLO programs inside them, a few megabytes at a time."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import repeat

import pyarrow as pa

from xcol import limits
from xcol.decode import _native, roles
from xcol.decode.arrays import array_of
from xcol.decode.index import Run, read_run
from xcol.decode.messages import MessageDecoder, batch_of
from xcol.errors import TraceError
from xcol.sources.content import SharedFile

CAPTURE_STATS = ("profile_start_time", "profile_stop_time", "dropped_traces")
DROP_EVENT = "Trace Buffers Dropped"


class PlaneDictionaries:
    def __init__(
        self, file: SharedFile, messages: MessageDecoder, plane_index: int, on_host: bool
    ) -> None:
        self._file = file
        self._messages = messages
        self._plane_index = plane_index
        self._on_host = on_host
        self._stat_roles: dict[int, int] = {}
        self._event_roles: defaultdict[int, int] = defaultdict(int)
        self._hlo_stats: set[int] = set()
        self.capture_stats: dict[int, str] = {}
        self.drop_events: set[int] = set()

    def roles(self) -> tuple[_native.IdFlags, _native.IdFlags]:
        event_roles = {key: role for key, role in self._event_roles.items() if role}
        return _native.IdFlags(self._stat_roles), _native.IdFlags(event_roles)

    def read(self, runs: list[Run], with_programs: bool) -> Iterator[tuple[str, pa.RecordBatch]]:
        if sum(run.size for run in runs) > limits.DICTIONARY_ENTRIES:
            raise TraceError(
                f"has a plane with over {limits.DICTIONARY_ENTRIES:,} dictionary entries, which is "
                "xcol's limit. Capture fewer steps."
            )
        for keys, entries in self._entries("StatMetadata", runs):
            self._note_stats(keys, entries)
            yield "stat_metadata", self._rows("StatMetadata", keys, entries)
        for keys, entries in self._entries("EventMetadata", runs):
            self._note_drops(keys, entries.field("name"))
            if self._on_host:
                self._note_events(keys, entries)
            yield "event_metadata", self._rows("EventMetadata", keys, entries)
            if self._hlo_stats and with_programs:
                yield from (("programs", program) for program in self._programs(keys, entries))

    def _entries(self, message: str, runs: list[Run]) -> Iterator[tuple[list[int], pa.StructArray]]:
        """Last run first, as of entries with one key the last counts."""
        seen: set[int] = set()
        for run in reversed(runs):
            span = run.start, read_run(self._file, run)
            entries = self._messages.decode(f"{message}Map", [span]).field(0).values
            keys = entries.field("key").to_pylist()
            values = entries.field("value")
            places = {key: place for place, key in enumerate(keys) if key not in seen}
            if len(places) < len(keys):
                keys, values = list(places), values.take(array_of(places.values(), pa.int64()))
            seen.update(keys)
            if keys:
                yield keys, values

    def _rows(self, message: str, keys: list[int], entries: pa.StructArray) -> pa.RecordBatch:
        return batch_of(
            message, entries, plane_index=repeat(self._plane_index, len(keys)), metadata_id=keys
        )

    def _note_stats(self, keys: list[int], entries: pa.StructArray) -> None:
        for key, name in zip(keys, entries.field("name").to_pylist(), strict=True):
            if name in roles.STAT_ROLES:
                self._stat_roles[key] = roles.STAT_ROLES[name]
            elif name in CAPTURE_STATS:
                self.capture_stats[key] = name
            elif name in ("Hlo Proto", "HLO Proto"):
                self._hlo_stats.add(key)

    def _note_drops(self, keys: list[int], names: pa.StringArray) -> None:
        # A search of all the text at once spares most planes a Python string for each name.
        if DROP_EVENT.encode() in names.buffers()[2].to_pybytes():
            pairs = zip(keys, names.to_pylist(), strict=True)
            self.drop_events.update(key for key, name in pairs if name == DROP_EVENT)

    def _note_events(self, keys: list[int], entries: pa.StructArray) -> None:
        names = entries.field("name").to_pylist()
        self._event_roles.update(zip(keys, map(roles.event_role, names), strict=True))
        for key, _, stat_id in _stats_of(keys, entries):
            self._event_roles[key] |= self._stat_roles.get(stat_id, 0) & (
                _native.MARKS_OP | _native.VETOES_OP
            )

    def _programs(self, keys: list[int], entries: pa.StructArray) -> Iterator[pa.RecordBatch]:
        protos = entries.field("stats").values.field("bytes_value")
        found = [
            (key, memoryview(protos[place].as_buffer()).cast("B"))
            for key, place, stat_id in _stats_of(keys, entries)
            if stat_id in self._hlo_stats and protos[place].is_valid
        ]
        return self._decoded_programs(found) if found else iter(())

    def _decoded_programs(self, found: list[tuple[int, memoryview]]) -> Iterator[pa.RecordBatch]:
        """To the trace they are only bytes, so one that is no HLO is merely left out."""
        try:
            programs = MessageDecoder().decode("HloProto", [(0, data) for _, data in found])
        except _native.MalformedError:
            for single in found if len(found) > 1 else ():
                yield from self._decoded_programs([single])
        else:
            planes, keys = [self._plane_index] * len(found), [key for key, _ in found]
            yield batch_of("Program", programs, plane_index=planes, metadata_id=keys)


def _stats_of(keys: list[int], entries: pa.StructArray) -> Iterator[tuple[int, int, int]]:
    """For each stat of these entries: the entry's key, the stat's place among all, and its id."""
    stats = entries.field("stats")
    ids = stats.values.field("metadata_id").to_pylist()
    bounds = stats.offsets.to_pylist() if ids else []
    for key, start, end in zip(keys, bounds, bounds[1:], strict=False):
        for place in range(start, end):
            yield key, place, ids[place]
