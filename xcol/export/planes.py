"""A plane of the export: one plane of a plain file, or the same plane of several Riegeli records.

XProf looks a plane up by its name, so those must become one, and with them their dictionaries.
"""

from collections.abc import Iterable
from itertools import count
from typing import Any

import xxhash

from xcol.protos import message_class

XPlane = message_class("xcol.xplane.XPlane")
# Stands in for an id that its own record does not define, but another record might.
UNDEFINED_ID = 2**63 - 1
Row = dict[str, Any]


class Dictionary:
    """Equal entries of several records become one, which keeps its id unless that is taken."""

    def __init__(self, is_merged: bool) -> None:
        self._is_merged = is_merged
        self.new_ids: dict[tuple[int, int], int] = {}  # by plane_index and id
        self._by_content: dict[bytes, int] = {}
        self._taken = {UNDEFINED_ID}
        self._unused = (key for key in count(1) if key not in self._taken)

    def add(self, row: Row, content: object) -> None:
        digest = xxhash.xxh3_128_digest(repr(content).encode())
        if digest not in self._by_content:
            key = row["metadata_id"]
            key = self._by_content[digest] = next(self._unused) if key in self._taken else key
            self._taken.add(key)
        self.new_ids[row["plane_index"], row["metadata_id"]] = self._by_content[digest]

    def new_id(self, plane_index: int, key: int) -> int:
        return self.new_ids.get((plane_index, key), UNDEFINED_ID) if self._is_merged else key


class Plane:
    def __init__(self, sources: list[Row]) -> None:
        """`sources` are rows of `_planes`."""
        self.sources = sources
        self.is_merged = len(sources) > 1
        self.stat_ids = Dictionary(self.is_merged)
        self.event_ids = Dictionary(self.is_merged)
        self._written: set[tuple[str, int]] = set()

    def note_stat(self, row: Row) -> None:
        self.stat_ids.add(row, (row["name"], row["description"]))

    def note_event(self, row: Row) -> None:
        stats = self._stats(row["plane_index"], row["stats"])
        self.event_ids.add(row, (row["name"], row["display_name"], row["metadata"], stats))

    def stat_entry(self, row: Row) -> bytes:
        entry = {"name": row["name"], "description": row["description"]}
        return self._entry("stat_metadata", self.stat_ids, row, entry)

    def event_entry(self, row: Row) -> bytes:
        source = row["plane_index"]
        entry = {name: row[name] for name in ("name", "display_name", "metadata")}
        entry["stats"] = self._stats(source, row["stats"])
        entry["child_id"] = [self.event_ids.new_id(source, child) for child in row["child_id"]]
        return self._entry("event_metadata", self.event_ids, row, entry)

    def header(self) -> bytes:
        return XPlane(id=self.sources[0]["id"], name=self.sources[0]["name"]).SerializeToString()

    def own_stats(self) -> bytes:
        """Of a stat that several records have, the first record's value stays."""
        stats: list[Row] = []
        for source in self.sources:
            known = {stat["metadata_id"] for stat in stats}
            found = self._stats(source["plane_index"], source["stats"])
            stats += [stat for stat in found if stat["metadata_id"] not in known]
        return XPlane(stats=stats).SerializeToString()

    def _entry(self, field: str, ids: Dictionary, row: Row, entry: Row) -> bytes:
        """One entry of a map, as XPlane's field; nothing if an earlier record had it."""
        key = ids.new_id(row["plane_index"], row["metadata_id"])
        if self.is_merged:
            if (field, key) in self._written:
                return b""
            self._written.add((field, key))
        entry["id"] = key if self.is_merged else row["id"]
        return XPlane(**{field: {key: entry}}).SerializeToString()

    def _stats(self, source: int, stats: Iterable[Row]) -> list[Row]:
        return [self._stat(source, stat) for stat in stats]

    def _stat(self, source: int, stored: Row) -> Row:
        stat = {name: value for name, value in stored.items() if value is not None}
        stat["metadata_id"] = self.stat_ids.new_id(source, stat["metadata_id"])
        if "compressed_str_value" in stat:
            stat.pop("str_value", None)  # the dataset's expansion of it
        if "ref_value" in stat:
            signed = (stat["ref_value"] + 2**63) % 2**64 - 2**63
            stat["ref_value"] = self.stat_ids.new_id(source, signed) % 2**64
        return stat
