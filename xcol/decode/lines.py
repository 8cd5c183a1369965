"""A trace's lines: where their times count from, and the timelines that they make up."""

from collections import Counter, defaultdict

import pyarrow as pa

from xcol import limits
from xcol.decode import _native, roles
from xcol.decode.index import Index
from xcol.decode.messages import batch_of
from xcol.decode.plan import Piece
from xcol.errors import TraceError

INT64_MAX = 2**63 - 1
# A line stamped later than this is in epoch time: picoseconds since 1970 do not fit an int64.
EPOCH_NS = INT64_MAX // 1000
# What a plane's stats and its event metadata mean to the decoder.
Roles = tuple[_native.IdFlags, _native.IdFlags]


class Lines:
    def __init__(
        self, index: Index, headers: pa.StructArray, plane_names: list[str], start_ns: int | None
    ) -> None:
        """`start_ns` is the start of the capture, if the trace states it."""
        self._index = index
        self._headers = headers
        self._event_counts = [sum(run.size for run in line.runs) for line in index.lines]
        self.event_count = 0
        self._count(sum(self._event_counts))
        self.start_time_ns = start_ns
        self.mixed_clocks = False
        self._bases = self._bases_ps()
        self._timelines, places = self._identify(plane_names)
        self._derived = [roles.is_derived(*place) for place in places]
        self._ops = [roles.ops_on(*place) for place in places]

    def recount(self, piece: Piece, event_count: int) -> None:
        """Gives a run whose size was a guess its true one."""
        self._event_counts[piece.line_index] += event_count - piece.run.size
        self._count(event_count - piece.run.size)

    def _count(self, more: int) -> None:
        self.event_count += more
        if self.event_count > limits.EVENTS:
            raise TraceError(
                f"has over {limits.EVENTS:,} events, xcol's limit. Capture fewer steps."
            )

    def rows(self) -> pa.RecordBatch:
        return batch_of(
            "Line",
            self._headers,
            plane_index=[line.parent for line in self._index.lines],
            line_index=range(len(self._bases)),
            base_ps=self._bases,
            event_count=self._event_counts,
            is_derived=self._derived,
        )

    def timelines(self, plane_roles: list[Roles], with_derived: bool) -> list[list[Piece]]:
        """The runs of each. A derived one with a guessed run stays, as only decoding proves it."""
        pieces: defaultdict[int, list[Piece]] = defaultdict(list)
        wanted = set()
        event_id = 0
        for at, (plane, _, runs) in enumerate(self._index.lines):
            timeline, base_ps = self._timelines[at], self._bases[at]
            line = _native.LineContext(
                plane, at, timeline, base_ps, self._ops[at], *plane_roles[plane]
            )
            for run in runs:
                pieces[timeline].append(Piece(run, event_id, at, base_ps, line))
                event_id += run.size
                if with_derived or not self._derived[at] or run.is_guess:
                    wanted.add(timeline)
        return [pieces[timeline] for timeline in pieces if timeline in wanted]

    def _bases_ps(self) -> list[int]:
        """Where each line's offsets count from, after the trace's origin."""
        stamps = self._headers.field("timestamp_ns").to_pylist()
        used = [stamp for stamp, count in zip(stamps, self._event_counts, strict=True) if count]
        epoch_stamps = [stamp for stamp in used if stamp >= EPOCH_NS]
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

    def _identify(self, plane_names: list[str]) -> tuple[list[int], list[tuple[str, int, str]]]:
        """For each line: its timeline; and its plane's name, its id and the name it goes by."""
        # A plane goes on in a later record under the same name.
        seen: Counter[tuple[int, str]] = Counter()
        plane_keys = []
        for plane, name in zip(self._index.planes, plane_names, strict=True):
            seen[plane.parent, name] += 1
            plane_keys.append((name, seen[plane.parent, name]))

        ids, names = (self._headers.field(name).to_pylist() for name in ("id", "name"))
        numbers: dict[tuple, int] = {}
        timeline_names: dict[int, str] = {}
        timelines, places = [], []
        for line, line_id, name in zip(self._index.lines, ids, names, strict=True):
            timeline = numbers.setdefault((plane_keys[line.parent], line_id), len(numbers))
            timeline_names[timeline] = name or timeline_names.get(timeline, "")
            timelines.append(timeline)
            places.append((plane_names[line.parent], line_id, timeline_names[timeline]))
        return timelines, places
