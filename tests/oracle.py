"""What the views must hold, from protobuf's parser and the plain words of the definitions."""

import gzip
import zlib
from collections import Counter, defaultdict
from functools import cache
from operator import itemgetter
from typing import NamedTuple

from google.protobuf import descriptor_pb2, descriptor_pool, message_factory

from tests.builders import XSpace

EPOCH_NS = (2**63 - 1) // 1000
INT64 = range(-(2**63), 2**63)
VALUE_FIELDS = [
    f"{name}_value"
    for name in ("double", "uint64", "int64", "str", "bytes", "ref", "compressed_str")
]


@cache
def _lenient_class():
    file = descriptor_pb2.FileDescriptorProto.FromString(XSpace.DESCRIPTOR.file.serialized_pb)
    for message in file.message_type:
        for entry in message.nested_type:
            entry.ClearField("options")
        for field in message.field:
            if field.type == field.TYPE_STRING:
                field.type = field.TYPE_BYTES
    pool = descriptor_pool.DescriptorPool()
    pool.Add(file)
    return message_factory.GetMessageClass(pool.FindMessageTypeByName(XSpace.DESCRIPTOR.full_name))


def parse_leniently(data):
    """With strings as bytes, and maps as the lists of entries that they are on the wire.

    Python's protobuf refuses invalid UTF-8, and unlike C++'s it sets aside a whole map entry that
    holds an unknown field.
    """
    return _lenient_class().FromString(data)


def text(value):
    return value.decode(errors="replace") if isinstance(value, bytes) else value


def entries(field):
    return dict(field) if hasattr(field, "keys") else {entry.key: entry.value for entry in field}


class Span(NamedTuple):
    id: int
    start: int
    duration: int

    @property
    def end(self):
        return self.start + max(self.duration, 0)


def nest(spans):
    """By id: the parent's id, the depth and the self time of each span of one timeline."""

    def rank(span):
        return span.start, -span.duration, span.id

    parents, depths, children = {}, {None: -1}, defaultdict(list)
    earlier = []
    for span in sorted(spans, key=rank):
        # What is over contains nothing more. Dropping it only saves time on real traces.
        earlier = [other for other in earlier if other.end >= span.start]
        around = [other for other in earlier if other.start <= span.start and span.end <= other.end]
        parents[span.id] = max(around, key=rank).id if around else None
        depths[span.id] = depths[parents[span.id]] + 1
        children[parents[span.id]].append(span)
        earlier.append(span)
    return {
        span.id: (parents[span.id], depths[span.id], span.duration - _union(children[span.id]))
        for span in spans
    }


def _union(spans):
    total, reached = 0, -(2**200)
    for span in sorted(spans, key=lambda span: span.start):
        total += max(span.end - max(span.start, reached), 0)
        reached = max(reached, span.end)
    return total


def stored_stat(stat):
    """A stat as the dataset stores it."""
    row = {"metadata_id": stat.metadata_id} | dict.fromkeys(VALUE_FIELDS)
    if chosen := stat.WhichOneof("value"):
        row[chosen] = getattr(stat, chosen)
    if chosen == "compressed_str_value":
        try:
            row["str_value"] = gzip.decompress(stat.compressed_str_value)
        except (OSError, EOFError, zlib.error):
            return row
    return row | {"str_value": text(row["str_value"])}


def _resolved_stat(stat, names):
    row, chosen = stored_stat(stat), stat.WhichOneof("value")
    integer = row[chosen] if chosen in ("int64_value", "uint64_value") else None
    if chosen == "ref_value":
        row["str_value"] = names.get((stat.ref_value + 2**63) % 2**64 - 2**63)
    return {
        "metadata_id": stat.metadata_id,
        "name": names.get(stat.metadata_id),
        "value_type": chosen and chosen.removesuffix("_value"),
        "int_value": integer if integer is not None and integer < 2**63 else None,
        "uint_value": integer if integer is not None and integer >= 0 else None,
        "double_value": row["double_value"],
        "str_value": row["str_value"],
        "bytes_value": row[chosen] if chosen in ("bytes_value", "compressed_str_value") else None,
        "ref_value": row["ref_value"],
    }


def _fields(message, texts, others):
    row = {name: getattr(message, name) for name in others.split()}
    return row | {name: text(getattr(message, name)) for name in texts.split()}


class Expected:
    """The rows of the views, for the parsed records of one trace."""

    def __init__(self, *records, with_nesting=True):
        self.views = defaultdict(list)
        self.own_stats = []  # of each event
        self.fits_int64 = True
        self._planes = [(at, plane) for at, space in enumerate(records) for plane in space.planes]
        self._find_origin()
        self._timelines = defaultdict(list)
        seen = Counter()
        for plane_index, (record, plane) in enumerate(self._planes):
            seen[record, text(plane.name)] += 1
            identity = text(plane.name), seen[record, text(plane.name)]
            self._add_plane(plane, {"plane_index": plane_index}, record, identity)
        for spans in self._timelines.values() if with_nesting else ():
            for event_id, values in nest(spans).items():
                self.views["events"][event_id].update(
                    zip(("parent_id", "depth", "self_ps"), values, strict=True)
                )
        trace = {"event_count": len(self.views["events"]), "start_time_ns": self._origin}
        for name in ("errors", "warnings", "hostnames"):
            notes = [text(note) for space in records for note in getattr(space, name)]
            trace[name] = list(dict.fromkeys(notes)) if len(records) > 1 else notes
        self.views["traces"].append(trace)

    def _find_origin(self):
        starts, stamps = [], []
        for _, plane in self._planes:
            names = {key: text(entry.name) for key, entry in entries(plane.stat_metadata).items()}
            stats = [_resolved_stat(stat, names) for stat in plane.stats]
            starts += [
                stat["int_value"] or 0 for stat in stats if stat["name"] == "profile_start_time"
            ]
            stamps += [line.timestamp_ns for line in plane.lines if line.events]
        captured = next((start for start in starts if start > 0), None)
        self._origin = captured or min((at for at in stamps if at >= EPOCH_NS), default=None)
        self._is_captured = captured is not None

    def _add_plane(self, plane, place, record, identity):
        self.views["planes"].append(place | {"record_index": record} | _fields(plane, "name", "id"))
        names = {}
        for key, entry in entries(plane.stat_metadata).items():
            names[key] = text(entry.name)
            row = _fields(entry, "name description", "id")
            self.views["stat_metadata"].append(place | {"metadata_id": key} | row)
        for position, stat in enumerate(plane.stats):
            row = place | {"position": position} | _resolved_stat(stat, names)
            self.views["plane_stats"].append(row)
        dictionary = entries(plane.event_metadata)
        for key, entry in dictionary.items():
            row = _fields(entry, "name display_name", "id metadata")
            row |= {"child_id": list(entry.child_id), "stats": list(map(stored_stat, entry.stats))}
            self.views["event_metadata"].append(place | {"metadata_id": key} | row)
        for line in plane.lines:
            at = place | {"line_index": len(self.views["lines"])}
            row = _fields(line, "name display_name", "id timestamp_ns duration_ps display_id")
            self.views["lines"].append(at | row | {"event_count": len(line.events)})
            at |= {"plane": text(plane.name), "line": row["name"], "line_id": line.id}
            for event in line.events:
                entry = dictionary.get(event.metadata_id)
                added = self._add_event(event, entry, line, at)
                self._add_stats(event, entry, names, place | {"event_id": added["event_id"]})
                if added["start_ps"] is not None:
                    span = Span(added["event_id"], added["start_ps"], event.duration_ps)
                    self._timelines[identity, line.id].append(span)

    def _add_event(self, event, entry, line, place):
        in_epoch = line.timestamp_ns >= EPOCH_NS
        base = 1000 * (line.timestamp_ns - (self._origin if in_epoch else 0))
        row = place | _fields(event, "", "metadata_id duration_ps")
        row["event_id"] = len(self.views["events"])
        row |= {name: entry and text(getattr(entry, name)) for name in ("name", "display_name")}
        for name in ("offset_ps", "num_occurrences"):
            row[name] = getattr(event, name) if event.HasField(name) else None
        row |= dict.fromkeys(("start_ps", "end_ps", "wall_ns"))
        self.fits_int64 &= base in INT64
        if row["num_occurrences"] is None:
            start = base + event.offset_ps
            row |= {"start_ps": start, "end_ps": start + event.duration_ps}
            self.fits_int64 &= start in INT64 and row["end_ps"] in INT64
            if in_epoch or self._is_captured:
                row["wall_ns"] = self._origin + start // 1000
        else:
            row |= {"parent_id": None, "depth": 0, "self_ps": event.duration_ps}
        self.views["events"].append(row)
        self.own_stats.append(event.stats)
        return row

    def _add_stats(self, event, entry, names, place):
        for origin, stats in (("event", event.stats), ("metadata", entry.stats if entry else ())):
            for position, stat in enumerate(stats):
                row = place | {"origin": origin, "position": position}
                self.views["stats"].append(row | _resolved_stat(stat, names))


KEYS = {
    "traces": ("event_count",),
    "planes": ("plane_index",),
    "lines": ("line_index",),
    "event_metadata": ("plane_index", "metadata_id"),
    "stat_metadata": ("plane_index", "metadata_id"),
    "plane_stats": ("plane_index", "position"),
    "events": ("event_id",),
    "stats": ("event_id", "origin", "position"),
}


def assert_same_rows(view, found, wanted):
    """`found` has the `wanted` rows, in any order, and may have more columns."""
    key = itemgetter(*KEYS[view])
    assert len(found) == len(wanted), f"{view}: {len(found)} rows, not {len(wanted)}"
    for row, expected in zip(sorted(found, key=key), sorted(wanted, key=key), strict=True):
        actual = {name: row[name] for name in expected}
        # As text, NaN equals itself and -0.0 is not 0.0.
        assert repr(actual) == repr(expected), f"{view}: {actual}, not {expected}"


def assert_views(dataset, expected, views=tuple(KEYS)):
    for view in views:
        found = dataset.sql(f"FROM {view}").to_arrow_table().to_pylist()
        assert_same_rows(view, found, expected.views[view])
