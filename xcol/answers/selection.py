"""The filters that every answer takes, turned into the catalog that it is asked of."""

import os
import re
from collections.abc import Iterable
from typing import TYPE_CHECKING, TypedDict

from xcol.errors import XcolError
from xcol.views.library import Definition, Lazy, from_folder
from xcol.views.sql_text import literal_list

if TYPE_CHECKING:
    from xcol.views.catalog import Catalog

Names = str | Iterable[str] | None
StepRange = str | int | range | slice | tuple[int | None, int | None] | None


class Filters(TypedDict, total=False):
    run: Names
    host: Names
    device: Names  # such as "TPU:0", or "CPU" for the host
    steps: StepRange  # "A:B" is from A up to, but not including, B


def answer_definitions() -> dict[str, Lazy]:
    return from_folder(os.path.join(os.path.dirname(__file__), "sql"))


def as_names(names: Names) -> list[str]:
    return [] if names is None else [names] if isinstance(names, str) else list(names)


def choose_traces(names: dict[str, tuple[str, str]], runs: Names, hosts: Names) -> list[str]:
    """The keys of the traces of these runs and hosts."""
    keys = list(names)
    for place, (noun, wanted) in enumerate((("run", as_names(runs)), ("host", as_names(hosts)))):
        known = {names[key][place] for key in keys}
        for name in wanted:
            if name not in known:
                raise no_such(noun, name, known)
        keys = [key for key in keys if not wanted or names[key][place] in wanted]
    return keys


def choose_planes(catalog: "Catalog", devices: Names, noun: str = "device") -> list[str]:
    """A device goes by its plane's name, with or without the `/device:` or `/host:`."""
    planes = [name for (name,) in catalog.rows("SELECT DISTINCT name FROM _planes")]
    chosen = []
    for device in as_names(devices):
        matches = [
            name for name in planes if device.lower() in (name.lower(), _short(name).lower())
        ]
        if not matches:
            raise no_such(noun, device, {_short(name) for name in planes})
        chosen += matches
    return sorted(chosen)


def device_definitions(planes: list[str]) -> dict[str, Lazy]:
    test = f"(device, by_default) AS coalesce(list_contains({literal_list(planes)}, device), false)"
    return {"_is_chosen": lambda: Definition(test, is_macro=True)}


def step_definitions(steps: StepRange) -> dict[str, Lazy]:
    first, stop = step_bounds(steps)
    test = f"(step) AS step >= {first} AND step < {stop}"
    return from_folder("by_step") | {"_is_selected": lambda: Definition(test, is_macro=True)}


def step_bounds(steps: StepRange) -> tuple[int, int]:
    if isinstance(steps, range | slice) and steps.step in (None, 1):
        steps = steps.start, steps.stop
    if isinstance(steps, tuple):
        steps = ":".join("" if bound is None else str(bound) for bound in steps)
    match = re.fullmatch(r"\s*(\d{1,18})?\s*(:)?\s*(\d{1,18})?\s*", str(steps))
    if not match or not (match[2] or (match[1] and not match[3])):
        raise XcolError(
            f"steps is {steps!r}. Give A:B (from A, up to but not including B), A:, :B or A."
        )
    first = int(match[1] or -(2**63))
    return first, int(match[3] or 2**63 - 1) if match[2] else first + 1


def no_such(noun: str, name: str, known: set[str]) -> XcolError:
    listed = ", ".join(sorted(known)[:20]) + (", ..." if len(known) > 20 else "")
    return XcolError(f"there is no {noun} named {name!r}. Choose from: {listed or 'none'}.")


def _short(plane: str) -> str:
    return re.sub(r"^/(device|host):", "", plane)
