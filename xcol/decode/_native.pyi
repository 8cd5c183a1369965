"""The compiled form of the modules in native/."""

from collections.abc import Callable, Iterable
from typing import Any

from xcol.decode.index import Run

AS_BOOL: int
AS_INT32: int
AS_INT64: int
AS_DOUBLE: int
AS_BYTES: int
AS_STRUCT: int
AS_LIST: int
STAYS_IN_KIND: int
MARKS_OP: int
VETOES_OP: int
DEVICE_OFFSET: int
DEVICE_DURATION: int
NO_OPS: int
ALL_OPS: int
MARKED_OPS: int
COLUMNS: dict[str, int]

class MalformedError(Exception): ...
class TruncatedError(MalformedError): ...
class EndlessGroupError(MalformedError): ...

class Buffer:
    def __buffer__(self, flags: int) -> memoryview: ...

def allocate(size: int) -> Buffer: ...
def decode_messages(plan: tuple, messages: list[tuple[int, Any]]) -> tuple[int, list, list]: ...

_Outline = tuple[list[tuple[int, int]], list[tuple[int, int, int, int, int, bool]], bytes]

def check_part_count(count: int) -> None: ...
def check_header_bytes(size: int) -> None: ...
def highway_hash(key: tuple[int, ...], blocks: Iterable[bytes]) -> int: ...

class Outliner:
    def __init__(
        self,
        read_into: Callable[[int, memoryview], None],
        file_size: int,
        run_events: int,
        run_bytes: int,
    ) -> None: ...
    def space(self, start: int, end: int) -> _Outline: ...
    def plane(self, start: int, end: int) -> _Outline: ...
    def line(self, start: int, end: int) -> _Outline: ...

class IdFlags:
    def __init__(self, flags: dict[int, int]) -> None: ...

class LineContext:
    def __init__(
        self,
        plane_index: int,
        line_index: int,
        timeline: int,
        base_ps: int,
        ops: int,
        stat_roles: IdFlags,
        event_roles: IdFlags,
    ) -> None: ...

class Rows:
    def arrange(self) -> None: ...
    @staticmethod
    def from_columns(count: int, columns: dict[str, Any]) -> Rows: ...
    def event_columns(self) -> tuple[int, dict[str, Buffer]]: ...

class KindFinder:
    def __init__(self, with_stats: bool) -> None: ...

class Batch(Rows):
    def __init__(self, event_count: int, finder: KindFinder) -> None: ...
    def decode(self, data: Buffer, run: Run, event_id: int, line: LineContext) -> None: ...
    def share_kinds(self, table: KindTable) -> Buffer: ...
    def number_columns(self) -> tuple[int, dict[str, Buffer]]: ...

class KindTable: ...

class Nester:
    def nest(self, batch: Rows, next_start: int | None) -> None: ...
