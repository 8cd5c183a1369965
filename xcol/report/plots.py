"""Plotly figures, as the JSON that plotly.js takes: importing its Python library is slow.

Plotly reads text as a kind of HTML, so all text goes through `label`. No figure uses a template.
"""

import math
from collections.abc import Callable, Sequence
from html import escape
from itertools import groupby, pairwise
from typing import Any, NamedTuple

from xcol.display.values import (
    SIZE_UNITS,
    TIME_UNITS,
    duration,
    for_people,
    percent,
    printable,
    size,
)
from xcol.report.parts import clipped, device_label
from xcol.report.run import SLICES, Row

Figure = dict[str, Any]

INK, MUTED, GRID = "#1c2430", "#5f6b7c", "#e9edf2"
BLUE, AMBER, PINK, GREY = "#3b76d1", "#eda73b", "#c43d7e", "#dfe4eb"
STRONG = [BLUE, "#e0862b", "#2a9d78", PINK, "#7c5cc4", "#2ba5c4", "#a08a2c", MUTED]
PALE = ["#bcd4f6", "#fbd9ab", "#b5e5d1", "#f6c3d9", "#d6c9f3", "#b7e4ef", "#e8e0aa"]
SLOWER, FASTER = "#f7bdb7", "#b5e5d1"
FONT = "system-ui, -apple-system, 'Segoe UI', 'Liberation Sans', sans-serif"
# A step this many times the usual one would flatten the rest, so the axis stops short of it.
TALLEST_STEP = 5


class Bar(NamedTuple):
    name: str
    length: float
    value: str
    group: str
    hover: str


def label(text: str | None, length: int = 90) -> str:
    return escape(printable(clipped(text, length)), quote=False)


def hover(title: str | None, row: Row, columns: dict[str, str]) -> str:
    lines = (
        f"{header}: {label(for_people(name, row[name]))}"
        for name, header in columns.items()
        if row[name] is not None
    )
    return "<br>".join([f"<b>{label(title)}</b>", *lines])


def _figure(data: list[Figure], height: int, **layout: Any) -> Figure:
    axis = {"gridcolor": GRID, "zeroline": False, "automargin": True, "ticklabelstandoff": 6}
    legend = {"orientation": "h", "x": 0, "y": 1, "yanchor": "bottom", "traceorder": "normal"}
    defaults = {
        "font": {"family": FONT, "size": 12, "color": MUTED},
        "margin": {"l": 8, "r": 8, "t": 28, "b": 8},
        "hoverlabel": {
            "bgcolor": "white",
            "bordercolor": GREY,
            "font": {"color": INK},
            "align": "left",
        },
        "legend": legend,
        "xaxis": axis,
        "yaxis": axis,
    }
    return {
        "data": [{"hoverinfo": "text"} | trace for trace in data],
        "layout": {"template": {"layout": defaults}, "height": height, **layout},
    }


def _unit(
    largest: float, words: Callable[[float], str], units: list[str], base: int
) -> tuple[int, str]:
    """The divisor and the suffix for an axis that reaches `largest`."""
    unit = words(max(abs(largest), 1)).split()[-1]
    return base ** units.index(unit), f" {unit}"


def _time_unit(largest_ps: float) -> tuple[int, str]:
    return _unit(largest_ps, duration, TIME_UNITS, 1000)


def _rows_axis(texts: list[str], **more: Any) -> Figure:
    """Rows go by number: Plotly would merge equal names, and read some as dates."""
    places = {"tickvals": list(range(len(texts))), "range": [len(texts) - 0.5, -0.5]}
    return places | {"ticktext": texts, "showgrid": False, "fixedrange": True} | more


def step_ceiling(summary: Row) -> float | None:
    ceiling = TALLEST_STEP * max(summary["step_time_ps"], summary["median_ps"])
    return ceiling if 0 < ceiling < summary["longest_ps"] else None


def step_times(steps: list[Row], summary: Row) -> Figure:
    ceiling = step_ceiling(summary)
    scale, suffix = _time_unit(ceiling or summary["longest_ps"])
    columns = {
        "duration_ps": "duration",
        "period_ps": "to the next start",
        "straggler": "straggler",
        "straggler_wait_ps": "others wait",
    }

    def points(rows: list[Row], column: str) -> Figure:
        return {
            "x": [row["first_step"] for row in rows],
            "y": [row[column] / scale for row in rows],
            "hovertext": [hover(f"Step {row['step']}", row, columns) for row in rows],
        }

    data = []
    width = 0.8 * min((b["first_step"] - a["first_step"] for a, b in pairwise(steps)), default=1)
    for name, colour, is_outlier in ("duration", BLUE, False), ("outlier", AMBER, True):
        if rows := [row for row in steps if bool(row["is_outlier"]) == is_outlier]:
            cut = [
                duration(row["duration_ps"]) * (row["duration_ps"] > (ceiling or math.inf))
                for row in rows
            ]
            bars = {"type": "bar", "name": name, "marker": {"color": colour}, "width": width}
            text = {"text": cut, "textposition": "inside", "insidetextanchor": "start"}
            data.append(bars | text | points(rows, "duration_ps"))
    if rows := [row for row in steps if row["period_ps"] is not None]:
        marker = {"color": INK, "size": 6 if len(steps) < 60 else 3}
        dots = {"mode": "markers", "name": "to the next start", "marker": marker}
        data.append(dots | points(rows, "period_ps"))
    few = {"tickvals": [row["step"] for row in steps]} if len(steps) <= 12 else {}
    if len(steps) < 5:
        few["range"] = [steps[0]["step"] - 2.5, steps[-1]["step"] + 2.5]
    return _figure(
        data,
        250 if len(steps) > 1 else 180,
        barmode="overlay",
        showlegend=True,
        xaxis={"title": {"text": "step"}, "tickformat": "d", "showgrid": False} | few,
        yaxis={"ticksuffix": suffix, "rangemode": "tozero"}
        | ({"range": [0, ceiling / scale]} if ceiling else {}),
    )


def time_split(devices: list[Row], with_host: bool, columns: dict[str, str]) -> Figure:
    """Waiting and exposed time can overlap, so they are stripes on the busy bar, not segments."""
    names = [device_label(row, with_host) for row in devices]
    hovers = [hover(name, row, columns) for name, row in zip(names, devices, strict=True)]
    parts: list[tuple[str, str, str, Figure]] = [
        ("busy", "busy_share", BLUE, {"width": 0.72}),
        (
            "idle",
            "idle_share",
            GREY,
            {"width": 0.72, "base": [row["busy_share"] for row in devices]},
        ),
        ("waiting", "wait_share", AMBER, {"width": 0.24, "offset": -0.12}),
        ("exposed communication", "exposed_share", PINK, {"width": 0.24, "offset": 0.12}),
    ]
    data = [
        {"type": "bar", "orientation": "h", "name": name, "marker": {"color": colour}}
        | {"x": [row[column] for row in devices], "hovertext": hovers}
        | shape
        for name, column, colour, shape in parts
        if any(row[column] for row in devices)
    ]
    return _figure(
        data,
        80 + len(devices) * (40 if len(devices) <= 8 else 24),
        barmode="overlay",
        showlegend=True,
        xaxis={"tickformat": ".0%", "range": [0, 1], "fixedrange": True},
        yaxis=_rows_axis([label(name, 24) for name in names]),
    )


def ranking(bars: list[Bar], colours: dict[str, str] | None = None) -> Figure:
    """Names lie on their bars, which leaves them the whole width of a narrow screen."""
    groups = list(dict.fromkeys(bar.group for bar in bars))
    colours = colours or dict(zip(groups, PALE, strict=False))
    data: list[Figure] = [
        {
            "type": "bar",
            "orientation": "h",
            "width": 0.84,
            "name": label(group, 30),
            "marker": {"color": colours.get(group, GREY), "cornerradius": 3},
            "y": [place for place, bar in enumerate(bars) if bar.group == group],
            "x": [bar.length for bar in bars if bar.group == group],
            "hovertext": [bar.hover for bar in bars if bar.group == group],
        }
        for group in groups
    ]
    names = {
        "mode": "text",
        "x": [0] * len(bars),
        "text": [f"&nbsp;&nbsp;{label(bar.name, 130)}" for bar in bars],
        "textposition": "middle right",
        "textfont": {"color": INK, "size": 13},
        "hoverinfo": "skip",
        "showlegend": False,
    }
    return _figure(
        [*data, names],
        50 + 28 * len(bars),
        barmode="overlay",
        hovermode="y",
        showlegend=any(groups),
        xaxis={"visible": False, "range": [0, max(bar.length for bar in bars)], "fixedrange": True},
        yaxis=_rows_axis([bar.value for bar in bars], side="right", tickfont={"color": INK}),
    )


def icicle(scopes: list[Row], unscoped_ps: int) -> Figure:
    totals = {tuple(row["path"]): row["total_ps"] for row in scopes}
    if unscoped_ps:
        totals["(no scope)",] = totals.get(("(no scope)",), 0) + unscoped_ps
    whole = max(scopes[0]["scoped_ps"] + unscoped_ps, 1)
    totals = {(): whole} | totals
    ids = {path: str(place) for place, path in enumerate(totals)}
    own = dict(totals)
    colours: dict[tuple, str] = {(): GRID}
    for place, path in enumerate(list(totals)[1:]):
        own[path[:-1]] -= totals[path]
        # A scope keeps its parent's colour where it is most of that parent.
        inherits = len(path) > 1 and (len(path) > 5 or 2 * totals[path] > totals[path[:-1]])
        colours[path] = colours[path[:-1]] if inherits else PALE[place % len(PALE)]
    colours["(no scope)",] = GREY
    amounts = {path: f"{percent(time / whole)}, {duration(time)}" for path, time in totals.items()}
    levels = min(max(map(len, totals)) + 1, 7)
    trace = {
        "type": "icicle",
        "ids": list(ids.values()),
        "parents": [ids[path[:-1]] if path else "" for path in totals],
        "labels": [label(path[-1], 40) if path else "all ops" for path in totals],
        "values": list(own.values()),
        "text": [percent(time / whole) for time in totals.values()],
        "hovertext": [
            f"<b>{label('/'.join(path) or 'all ops')}</b><br>{amounts[path]}" for path in totals
        ],
        "marker": {"colors": [colours[path] for path in totals], "line": {"color": "white"}},
        "textfont": {"color": INK, "size": 12},
        "tiling": {"orientation": "v"},
        "leaf": {"opacity": 1},
        "maxdepth": levels,
    }
    return _figure([trace], 36 + 54 * levels, uniformtext={"minsize": 10, "mode": "hide"})


def timeline(activity: list[Row], with_host: bool) -> Figure:
    lanes = [list(rows) for _, rows in groupby(activity, key=lambda row: row["lane"])]
    first_ps, slice_ps = activity[0]["first_ps"], activity[0]["slice_ps"]
    scale, suffix = _time_unit(abs(first_ps) + SLICES * slice_ps)
    layers = [("working", BLUE), ("waiting", AMBER), ("in a collective", PINK)]
    data: list[Figure] = []
    axes: Figure = {}
    for place, rows in enumerate(lanes):
        number = place + 1 if place else ""
        shares = [[0.0] * SLICES for _ in layers]
        for row in rows:
            if row["slice"] is not None and 0 <= row["slice"] < SLICES:
                shares[row["layer"]][row["slice"]] = row["share"]
        for (name, colour), share, above in zip(layers, shares, [*shares[1:], []], strict=True):
            # A lane needs one series to be drawn at all.
            if (share == above) if any(share) else (share is not shares[0]):
                continue
            data.append(
                {
                    "name": name,
                    "legendgroup": name,
                    "showlegend": all(trace["name"] != name for trace in data),
                    "x0": first_ps / scale,
                    "dx": slice_ps / scale,
                    "y": [*share, share[-1]],
                    "yaxis": f"y{number}",
                    "mode": "lines",
                    "line": {"shape": "hv", "width": 0},
                    "fill": "tozeroy",
                    "fillcolor": colour,
                    "hoverinfo": "x+y" if share == shares[0] else "skip",
                }
            )
        axes[f"yaxis{number}"] = {
            "domain": [1 - (place + 0.88) / len(lanes), 1 - place / len(lanes)],
            "range": [0, 1],
            "tickvals": [0.5],
            "ticktext": [label(device_label(rows[0], with_host), 24)],
            "hoverformat": ".0%",
            "showgrid": False,
            "fixedrange": True,
        }
    return _figure(
        data,
        90 + len(lanes) * max(30, 110 // len(lanes), 50 * (len(lanes) <= 8)),
        showlegend=True,
        hovermode="x",
        plot_bgcolor="#f3f5f8",
        xaxis={"ticksuffix": suffix, "anchor": "free", "position": 0, "gridcolor": GREY},
        **axes,
    )


def memory(points: list[Row], names: Sequence[str]) -> Figure:
    time_scale, time_suffix = _time_unit(max(abs(row["start_ps"]) for row in points))
    scale, suffix = _unit(max(row["bytes_in_use"] for row in points), size, SIZE_UNITS, 1024)
    data = []
    for name, colour, (_, rows) in zip(
        names, STRONG, groupby(points, key=lambda row: row["curve"]), strict=False
    ):
        curve = list(dict.fromkeys((row["start_ps"], row["bytes_in_use"]) for row in rows))
        data.append(
            {
                "name": label(name, 40),
                "x": [time / time_scale for time, _ in curve],
                "y": [round(used / scale, 5) for _, used in curve],
                "mode": "lines" if len(curve) > 20 else "lines+markers",
                "line": {"shape": "hv", "width": 1.6, "color": colour},
                "hoverinfo": "x+y",
            }
        )
    return _figure(
        data,
        290,
        showlegend=True,
        xaxis={"ticksuffix": time_suffix},
        yaxis={"ticksuffix": suffix, "rangemode": "tozero"},
    )


def roofline(ops: list[Row], roof: Row | None, columns: dict[str, str]) -> Figure:
    longest = max(ops[0]["self_ps"], 1)
    data: list[Figure] = []
    for bound, name, colour in (
        ("memory", "bound by memory", BLUE),
        ("compute", "bound by compute", STRONG[1]),
        (None, "peaks unknown", MUTED),
    ):
        if rows := [row for row in ops if row["bound"] == bound]:
            sizes = [6 + 18 * math.sqrt(max(row["self_ps"], 0) / longest) for row in rows]
            data.append(
                {
                    "name": name,
                    "mode": "markers",
                    "x": [row["intensity"] for row in rows],
                    "y": [row["flops_per_second"] for row in rows],
                    "hovertext": [hover(row["name"], row, columns) for row in rows],
                    "marker": {"color": colour, "size": sizes, "opacity": 0.7},
                }
            )
    if roof:
        flops, bandwidth = roof["peak_flops_per_second"], roof["peak_bytes_per_second"]
        ridge = flops / bandwidth
        intensities = [ridge, *(row["intensity"] for row in ops)]
        corners = [min(intensities) / 4, ridge, max(intensities) * 4]
        peaks = (
            for_people(name, roof[name])
            for name in ("peak_flops_per_second", "peak_bytes_per_second")
        )
        data.append(
            {
                "name": f"peaks: {', '.join(peaks)}",
                "mode": "lines",
                "x": corners,
                "y": [min(flops, intensity * bandwidth) for intensity in corners],
                "line": {"color": INK, "width": 1.5},
                "hoverinfo": "skip",
            }
        )
    return _figure(
        data,
        360,
        showlegend=True,
        xaxis={"type": "log", "dtick": 1, "title": {"text": "FLOPs for each byte accessed"}},
        yaxis={"type": "log", "dtick": 1, "tickformat": "~s", "title": {"text": "FLOP/s"}},
    )
