"""Values as people read them. A column's name says its unit."""

import math
import re
from numbers import Number
from typing import Any

TIME_UNITS = ["ps", "ns", "µs", "ms", "s"]
SIZE_UNITS = ["B", "KiB", "MiB", "GiB", "TiB", "PiB"]
RATE_UNITS = ["", "k", "M", "G", "T", "P", "E"]
# What a terminal would obey rather than show, with the marks that reorder text.
CONTROL = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(text: str) -> str:
    return CONTROL.sub(lambda match: match[0].encode("unicode_escape").decode(), text)


def _scaled(value: float, base: int, units: list[str]) -> str:
    power = 0
    while abs(value) >= 999.5 and power < len(units) - 1:
        value /= base
        power += 1
    digits = 0 if power == 0 or abs(value) >= 99.95 else 1 if abs(value) >= 9.995 else 2
    return f"{value:,.{digits}f} {units[power]}"


def duration(ps: float) -> str:
    return _scaled(ps, 1000, TIME_UNITS) if ps else "0"


def size(count: float) -> str:
    return _scaled(count, 1024, SIZE_UNITS)


def percent(share: float, signed: bool = False) -> str:
    return f"{share:+.1%}" if signed else f"{share:.1%}"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def is_number(value: Any) -> bool:
    return isinstance(value, Number) and not isinstance(value, bool)


def for_people(column: str, value: Any) -> str:
    if value is None:
        return "NULL"
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, list):
        return ", ".join(for_people(column, item) for item in value)
    if not is_number(value) or not math.isfinite(value):
        return printable(str(value))
    sign = "+" if column.startswith("change") and value > 0 else ""
    if re.search(r"(^|_)share$", column):
        return sign + percent(float(value))
    if column.endswith("_per_second"):
        return _scaled(float(value), 1000, RATE_UNITS) + ("B/s" if "bytes" in column else "FLOP/s")
    # An unnamed expression, such as count(duration_ps), may be in any unit.
    if re.fullmatch(r"\w*_ps(_per_step\w*)?|(sum|avg|min|max|median)\(\w+_ps\)", column):
        return sign + duration(float(value))
    if re.fullmatch(r"\w*_bytes|bytes_(accessed|in_use)", column):
        return sign + size(float(value))
    if isinstance(value, float):
        return f"{value:.6g}"
    return f"{sign}{value:,}" if re.search(r"count|events|steps", column) else f"{sign}{value}"
