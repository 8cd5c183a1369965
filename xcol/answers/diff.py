"""What changed between two runs: headline figures, ops, and the verdict for CI."""

import os
from typing import NamedTuple

from duckdb import DuckDBPyRelation

from xcol.answers.top import name_sql
from xcol.errors import XcolError, warn
from xcol.views.catalog import Catalog

# Three periods are the fewest that have a spread.
MIN_STEPS = 4


class Verdict(NamedTuple):
    rise: float  # of the headline step time, as a share of the base's
    spread: float  # from step to step, likewise

    def fails_above(self, percent: float) -> bool:
        return 100 * (self.rise - self.spread) > percent


class Comparison:
    def __init__(self, base: Catalog, new: Catalog) -> None:
        self._sides = {"base": base, "new": new}
        for side, catalog in self._sides.items():
            runs = [run for (run,) in catalog.rows("SELECT DISTINCT run FROM _traces ORDER BY run")]
            if len(runs) != 1:
                raise XcolError(
                    f"the {side} side has {len(runs)} runs ({', '.join(runs)}), and diff compares "
                    f"one with one. Choose with --{side}-run."
                )

    def _across(self, side_sql: str, comparison: str) -> DuckDBPyRelation:
        """Runs answers/sql/<comparison>.sql on what `side_sql` gives for either side."""
        base, new = self._sides.values()
        with open(
            os.path.join(os.path.dirname(__file__), f"{comparison}.sql"), encoding="utf-8"
        ) as file:
            query = file.read()
        query = query.replace("_base_side", base.keep_rows(side_sql))
        return base.sql(query.replace("_new_side", base.borrow_rows(new, side_sql)))

    def summary(self) -> DuckDBPyRelation:
        return self._across("FROM _run_summary", "diff_summary")

    def ops(self, by: str, depth: int | None) -> DuckDBPyRelation:
        name = name_sql(by, depth)
        for side, catalog in self._sides.items():
            if not catalog.rows("FROM _step_counts"):
                warn(f"the {side} run has no steps, so all of it counts as one.")
        if by == "event":
            return self._across(EVENT_SIDE, "diff_ops")
        return self._across(
            OP_SIDE.format(described=OP_KEY if by == "op" else NAME_KEY.format(name)), "diff_ops"
        )

    def verdict(self) -> Verdict:
        """Refuses to judge where the data could hide a rise."""
        times, spreads = [], []
        for side, catalog in self._sides.items():
            if losses := catalog.rows("SELECT message FROM _losses"):
                raise XcolError(
                    f"the {side} run lacks events, so it cannot be judged: {losses[0][0]}."
                )
            rows = catalog.rows(
                "SELECT steps, step_time_ps, step_time_spread_ps FROM _step_summary"
            )
            steps, time, spread = rows[0] if rows else (0, 0, 0)
            if steps < MIN_STEPS or time <= 0:
                raise XcolError(
                    f"the {side} run has too few steps ({steps}) to tell a change from noise. "
                    f"Capture at least {MIN_STEPS}."
                )
            times.append(time)
            spreads.append(spread)
        return Verdict(times[1] / times[0] - 1, max(spreads) / times[0])


# A recompile renames ops, so one is matched by what it is; by name only if nothing else is known.
OP_KEY = r"""
    op AS name, scope, is_backward, category, shape, source,
    [scope, is_backward::VARCHAR, category, shape,
        CASE WHEN scope IS NULL AND shape IS NULL
            THEN regexp_replace(op, '(\.\d+|\.clone|\.remat\d*)+$|_\d+$', '')
        END
    ]::JSON::VARCHAR AS key
"""
NAME_KEY = """
    {0} AS name, NULL::VARCHAR AS scope, NULL::BOOLEAN AS is_backward, NULL::VARCHAR AS category,
    NULL::VARCHAR AS shape, NULL::VARCHAR AS source, coalesce({0}, '') AS key
"""
OP_SIDE = """
    SELECT {described}, trace || device AS device,
        coalesce(recurring_ps / steps, self_ps) AS step_ps,
        scatter / steps AS variance
    FROM _ranked_ops
    WHERE recurring_ps > 0 OR steps IS NULL
"""
EVENT_SIDE = f"""
    SELECT {NAME_KEY.format("name")}, trace || plane AS device,
        self_ps::DOUBLE / coalesce(steps, 1) AS step_ps, NULL::DOUBLE AS variance
    FROM _event_totals JOIN _kind_names USING (trace, kind_id) LEFT JOIN _step_counts USING (trace)
    WHERE NOT is_derived AND _is_chosen(plane, true)
"""
