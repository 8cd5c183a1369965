"""Turns the chosen events into bytes, in file order, a bounded range at a time.

Events of one kind differ only in their times and a few numbers, so a format renders all the rest
once for each kind. An event is then a piece for its times and a piece for each of those numbers,
each followed by the constant text that leads up to the next.
"""

from collections.abc import Iterator
from typing import NamedTuple

import pyarrow as pa

from xcol.export.workspace import Workspace, integers

RANGE_BYTES = 24 << 20
# What a row takes besides its constant text.
ROW_BYTES = 64
KEYS_PER_BLOCK = 256


class Pieces(NamedTuple):
    """Neighbouring pieces, end to end."""

    rows: pa.RecordBatch
    offsets: memoryview
    data: memoryview

    def between(self, first: int, stop: int) -> memoryview:
        return self.data[self.offsets[first] : self.offsets[stop]]


def build_templates(workspace: Workspace) -> None:
    """Joins a format's `_parts` into `_templates`. DuckDB cannot spill an ordered aggregate."""
    sizes = f"SELECT kind AS key, 4 * (strlen(text) + {ROW_BYTES}) AS size FROM _parts"
    for first, stop in _ranges(workspace, sizes):
        workspace.run("templates", first=first, stop=stop)
    workspace.catalog.sql("DROP TABLE _parts")


def render(workspace: Workspace, pieces: str) -> Iterator[Pieces]:
    """`pieces` names a table macro of a range of places. Its first column is what is written."""
    sizes = f"""SELECT place AS key, size FROM _picked JOIN (
        SELECT kind, sum(strlen(label) + strlen(rest) + {ROW_BYTES})::BIGINT AS size
        FROM _templates GROUP BY ALL
    ) USING (kind)"""
    for first, stop in _ranges(workspace, sizes):
        for rows in workspace.batches(f"FROM {pieces}({first}, {stop}) ORDER BY place, position"):
            _, offsets, data = rows.column(0).buffers()
            yield Pieces(rows, memoryview(offsets).cast("B").cast("i"), memoryview(data))


def _ranges(workspace: Workspace, sizes: str) -> Iterator[tuple[int, int]]:
    """Ranges of `key` that each hold about RANGE_BYTES of `size`."""
    [(largest,)] = workspace.rows(f"SELECT max(size) FROM ({sizes})")
    keys_per_block = max(1, min(KEYS_PER_BLOCK, RANGE_BYTES // largest))
    blocks = f"""SELECT min(key), max(key) + 1, sum(size)::BIGINT
        FROM ({sizes}) GROUP BY key // {keys_per_block} ORDER BY ALL"""
    first, held = 0, 0
    for batch in list(workspace.batches(blocks)):
        for start, stop, size in zip(*map(integers, batch.columns), strict=True):
            first, held = first if held else start, held + size
            if held >= RANGE_BYTES:
                yield first, stop
                held = 0
    if held:
        yield first, stop
