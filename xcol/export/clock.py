"""The one clock that an export's hosts share, and ranges of time on it."""

import re
from collections import defaultdict
from fractions import Fraction
from math import ceil
from typing import NamedTuple

from xcol.errors import XcolError

TimeRange = str | tuple[int | None, int | None] | None
PS_PER_UNIT = {"ps": 1, "ns": 10**3, "us": 10**6, "µs": 10**6, "ms": 10**9, "s": 10**12}
TIME = re.compile(rf"(-?(?:\d{{1,30}}\.?\d{{0,30}}|\.\d{{1,30}}))\s*({'|'.join(PS_PER_UNIT)})")
# Beyond any time of any trace, also when hosts' clocks are decades apart.
FOREVER_PS = 2**100


class Capture(NamedTuple):
    trace: str
    run: str
    start_ns: int | None
    stop_ns: int | None


def time_bounds(time: TimeRange) -> tuple[int, int]:
    """Picoseconds: from the first, up to but not including the second."""
    text = ":" if time is None else time
    if isinstance(text, tuple | list):
        text = ":".join("" if bound is None else f"{bound}ps" for bound in text)
    ends = [end.strip() for end in str(text).split(":")]
    if len(ends) != 2 or not all(end in ("", "0") or TIME.fullmatch(end) for end in ends):
        raise XcolError(
            f"time is {time!r}. Give A:B, A: or :B with units (ps, ns, us, ms, s), such as 1.5s:2s."
        )
    first, stop = _picoseconds(ends[0], -FOREVER_PS), _picoseconds(ends[1], FOREVER_PS)
    if first >= stop:
        raise XcolError(f"time is {time!r}, which is an empty range. Put the earlier time first.")
    return first, stop


def _picoseconds(text: str, if_open: int) -> int:
    if match := TIME.fullmatch(text):
        return max(-FOREVER_PS, min(ceil(Fraction(match[1]) * PS_PER_UNIT[match[2]]), FOREVER_PS))
    return 0 if text else if_open


def shifts_ns(captures: list[Capture]) -> dict[str, int]:
    """How long after the shared clock's 0 each trace began.

    A run counts from its first host's start, and runs that overlap from the first of them. A run
    at another time starts at 0 again, as does a trace that has no wall clock.
    """
    runs: defaultdict[str, list[tuple[int, int, str]]] = defaultdict(list)
    for trace, run, start, stop in captures:
        if start is not None:
            runs[run].append((start, stop or start, trace))
    shifts = {capture.trace: 0 for capture in captures}
    origin = busy_until = -1
    for hosts in sorted(runs.values(), key=min):
        if min(hosts)[0] > busy_until:
            origin = min(hosts)[0]
        busy_until = max(busy_until, *(stop for _, stop, _ in hosts))
        shifts |= {trace: start - origin for start, _, trace in hosts}
    return shifts
