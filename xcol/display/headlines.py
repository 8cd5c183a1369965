"""The headline figures of a diff, each in its own unit."""

from typing import Any

from xcol.display.values import for_people

TITLES = {
    "step_time_ps": "step time",
    "busy_ps": "busy, per step",
    "exposed_collective_ps": "exposed, per step",
    "peak_bytes": "peak memory",
    "steps": "steps",
}
HEADERS = ["", "base", "new", "change", "", "spread"]


def headline_cells(row: dict[str, Any]) -> list[str]:
    unit = row["figure"]
    units = {
        "base": unit,
        "new": unit,
        "change": f"change_{unit}",
        "change_share": "change_share",
        "spread": unit,
    }
    cells = (
        "-" if row[name] is None else for_people(unit, row[name]) for name, unit in units.items()
    )
    return [TITLES[row["figure"]], *cells]
