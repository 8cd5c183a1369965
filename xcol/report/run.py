"""What the report knows of one run. Each list is binned or capped in SQL, to bound its size."""

import os
from functools import cached_property
from typing import Any

from xcol.answers.top import top_sql
from xcol.display.terminal import fetch
from xcol.views import library
from xcol.views.catalog import Catalog
from xcol.views.sql_text import literal

Row = dict[str, Any]

MAX_TABLE_ROWS = 32
MAX_OPS = 15
MAX_STEP_BARS = 300
MAX_SCOPES = 400
MAX_SCOPE_DEPTH = 10
MAX_LANES = 16
MAX_CURVES = 8
MAX_ALIVE = 8
MAX_ROOFLINE_OPS = 150
SLICES = 240
TICKS_PER_SLICE = 100


class Run:
    """A capped list's rows carry `total_rows`: how many there were before the cap."""

    def __init__(self, catalog: Catalog, name: str) -> None:
        self.catalog = catalog
        self.name = name

    def _rows(self, source: str, order: str, limit: int, where: str = "true") -> list[Row]:
        query = f"""
            SELECT *, count(*) OVER () AS total_rows FROM {source}
            WHERE run = {literal(self.name)} AND {where} ORDER BY {order} LIMIT {limit}
        """
        return fetch(self.catalog.sql(query))

    def _first(self, source: str, order: str = "run", where: str = "true") -> Row | None:
        return next(iter(self._rows(source, order, 1, where)), None)

    def _binned(self, name: str, order: str, **settings: object) -> list[Row]:
        """The rows of report/sql/<name>.sql, which is run once for all runs."""
        path = os.path.join(os.path.dirname(__file__), "sql", f"{name}.sql")
        kept = self.catalog.keep_rows(library.read(path).sql.format(**settings))
        query = f"FROM {kept} WHERE run = {literal(self.name)} ORDER BY {order}"
        return fetch(self.catalog.sql(query))

    def _top(self, by: str) -> str:
        return self.catalog.keep_rows(top_sql(by, None))

    @cached_property
    def traces(self) -> list[Row]:
        source = """(
            SELECT run, host, event_count, size_bytes, capture_ps,
                sum(event_count) OVER (PARTITION BY run) AS run_events
            FROM _info_answer
        )"""
        return self._rows(source, "host", MAX_TABLE_ROWS)

    @property
    def has_several_hosts(self) -> bool:
        return len(self.traces) > 1

    @cached_property
    def has_accelerator(self) -> bool:
        return self._first("_ranked_ops", where="device_type <> 'CPU'") is not None

    @cached_property
    def problems(self) -> list[Row]:
        source = """(
            SELECT run, code, count(*) AS count, min((host, message)) AS example
            FROM health GROUP BY ALL
        )"""
        return self._rows(source, "code", MAX_TABLE_ROWS)

    @cached_property
    def asked_and_used(self) -> list[Row]:
        source = "(SELECT *, row_number() OVER () AS place FROM asked_and_used)"
        return self._rows(source, "place", MAX_TABLE_ROWS)

    @cached_property
    def step_summary(self) -> Row | None:
        return self._first("""_step_summary JOIN (
            SELECT run, count(*) FILTER (is_outlier) AS outliers, max(duration_ps) AS longest_ps,
                arg_max(step, duration_ps) AS longest_step, min(inferred_from) AS inferred_from
            FROM _steps_answer GROUP BY ALL
        ) USING (run)""")

    @cached_property
    def step_bars(self) -> list[Row]:
        return self._binned("step_bars", "step", bars=MAX_STEP_BARS)

    @cached_property
    def straggler(self) -> Row | None:
        """The host that kept the others waiting longest."""
        source = """(
            SELECT run, straggler, count(*) AS steps, sum(straggler_wait_ps) AS wait_ps,
                arg_max(step, straggler_wait_ps) AS worst_step
            FROM _steps_answer WHERE straggler IS NOT NULL GROUP BY ALL
        )"""
        return self._first(source, "wait_ps DESC, straggler")

    @cached_property
    def devices(self) -> list[Row]:
        """The least busy first."""
        order = "busy_share, host, device"
        return self._rows("_devices_answer", order, MAX_TABLE_ROWS, "span_ps > 0")

    @cached_property
    def device_total(self) -> Row | None:
        source = """(
            SELECT run, count(*) AS devices, sum(COLUMNS('_ps$')) FROM _devices_answer GROUP BY run
        )"""
        return self._first(source, where="span_ps > 0")

    @cached_property
    def activity(self) -> list[Row]:
        return self._binned(
            "activity", "lane", lanes=MAX_LANES, slices=SLICES, ticks=TICKS_PER_SLICE
        )

    @cached_property
    def ops(self) -> list[Row]:
        return self._rows(self._top("op"), "self_ps DESC, name", MAX_OPS, "share IS NOT NULL")

    @cached_property
    def categories(self) -> list[Row]:
        return self._rows(self._top("category"), "self_ps DESC, name", MAX_OPS, "share > 0")

    @cached_property
    def costliest_scope(self) -> Row | None:
        where = "name IS NOT NULL AND share > 0"
        return self._first(self._top("scope"), "self_ps DESC, name", where)

    @cached_property
    def unscoped(self) -> Row | None:
        return self._first(self._top("scope"), where="name IS NULL AND share > 0")

    @cached_property
    def scope_tree(self) -> list[Row]:
        scopes = self._top("scope")
        return self._binned(
            "scope_tree", "place", scopes=scopes, depth=MAX_SCOPE_DEPTH, boxes=MAX_SCOPES
        )

    @cached_property
    def allocators(self) -> list[Row]:
        """The highest peak first."""
        source = f"(SELECT * REPLACE (alive[:{MAX_ALIVE}] AS alive) FROM _memory_answer)"
        return self._rows(source, "peak_bytes DESC, host, allocator", MAX_CURVES)

    @cached_property
    def memory_curves(self) -> list[Row]:
        order = "curve, start_ps, place, bytes_in_use"
        return self._binned("memory_curves", order, curves=MAX_CURVES, slices=SLICES)

    @cached_property
    def has_flops(self) -> bool:
        """Asked first, as it is cheap and the roofline is not."""
        return self._first("_ranked_ops", where="flops IS NOT NULL") is not None

    @cached_property
    def roofline(self) -> list[Row]:
        source = self.catalog.keep_rows("FROM _roofline_answer")
        where = "flops_per_second > 0 AND intensity > 0 AND isfinite(flops_per_second * intensity)"
        return self._rows(source, "self_ps DESC, name, module", MAX_ROOFLINE_OPS, where)

    @cached_property
    def roof(self) -> Row | None:
        """The peaks of the fastest device."""
        where = "_is_chosen(device, true) AND peak_flops_per_second * peak_bytes_per_second > 0"
        return self._first("device_info", "peak_flops_per_second DESC, device", where)
