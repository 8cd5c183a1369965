"""Perfetto drops a slice that does not nest in its thread, so such events move to extra lanes."""

from heapq import heappop, heappush
from itertools import count
from math import inf

from xcol.export.workspace import Workspace, integers

# Perfetto also drops what lies deeper than 255.
MAX_DEPTH = 250


def assign_lanes(workspace: Workspace) -> dict[tuple[int, int], int]:
    """Fills `_moved`; gives the `tid` of each lane, by its thread's `tid` and its number."""
    [(last_id,)] = workspace.rows("SELECT max(tid) FROM _threads")
    new_ids = count(last_id + 1)
    lanes: dict[tuple[int, int], int] = {}
    current = None
    for batch in workspace.batches("FROM _slices ORDER BY tid, start_ns, end_ns DESC, place"):
        places, tids = [], []
        for place, tid, start, end in zip(*map(integers, batch.columns), strict=True):
            if tid != current:
                current = tid
                open_ends = [inf]
                busy: list[tuple[int, int]] = []  # each lane in use: until when, and its number
                free: list[int] = []
            while open_ends[-1] <= start:
                open_ends.pop()
            if end <= open_ends[-1] and len(open_ends) <= MAX_DEPTH:
                open_ends.append(end)
                continue
            while busy and busy[0][0] <= start:
                heappush(free, heappop(busy)[1])
            lane = heappop(free) if free else len(busy) + 1
            heappush(busy, (end, lane))
            if (tid, lane) not in lanes:
                lanes[tid, lane] = next(new_ids)
            places.append(place)
            tids.append(lanes[tid, lane])
        workspace.insert("_moved", places, tids)
    return lanes
