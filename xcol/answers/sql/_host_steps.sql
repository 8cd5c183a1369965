-- One row for each step of a trace, under the number that it has in the run. Hosts match on
-- step_num; else on the wall clock, each step going with the first host's that it overlaps most.
WITH own AS (
    SELECT trace, run, host, step, start_ps, duration_ps, period_ps, wall_ns, has_own_number,
        inferred_from
    FROM steps
    WHERE _is_selected(step)
),
reference AS (
    SELECT run, step AS run_step, wall_ns, wall_ns + duration_ps // 1000 AS end_ns
    FROM own
    WHERE wall_ns IS NOT NULL
    QUALIFY rank() OVER (PARTITION BY run ORDER BY host, trace) = 1
),
unnumbered AS (
    SELECT *, wall_ns + duration_ps // 1000 AS end_ns
    FROM own
    WINDOW run_wide AS (PARTITION BY run)
    QUALIFY NOT bool_and(has_own_number) OVER run_wide
        AND bool_and(wall_ns IS NOT NULL) OVER run_wide
        AND min(trace) OVER run_wide <> max(trace) OVER run_wide
),
-- The best overlap is with the last step to start before this one's middle, or with the next.
neighbour AS (
    SELECT mine.*, run_step, other.wall_ns AS other_ns, other.end_ns AS other_end_ns
    FROM unnumbered AS mine
    ASOF JOIN reference AS other
        ON mine.run = other.run AND mine.wall_ns + duration_ps // 2000 >= other.wall_ns
    UNION ALL
    SELECT mine.*, run_step, other.wall_ns, other.end_ns
    FROM unnumbered AS mine
    ASOF JOIN reference AS other
        ON mine.run = other.run AND mine.wall_ns + duration_ps // 2000 < other.wall_ns
),
best AS (
    SELECT run, trace, step, run_step,
        least(end_ns, other_end_ns) - greatest(wall_ns, other_ns) AS overlap_ns
    FROM neighbour
    WHERE overlap_ns >= 0
    QUALIFY row_number() OVER (PARTITION BY trace, step ORDER BY overlap_ns DESC, run_step) = 1
),
matched AS (
    FROM best QUALIFY row_number() OVER (PARTITION BY trace, run_step ORDER BY overlap_ns DESC,
        step) = 1
)
SELECT own.*, coalesce(matched.run_step, step) AS run_step
FROM own LEFT JOIN matched USING (run, trace, step)
-- A step that the first host did not capture has no place. Without any overlap, numbers serve.
QUALIFY matched.run_step IS NOT NULL OR count(matched.run_step) OVER (PARTITION BY trace) = 0
