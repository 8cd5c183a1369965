-- One row for each device and slice of a run's time: the share of the slice in which ops ran.
-- Times are rounded to ticks, so that the many ops which cross no tick drop out before the sort.
WITH clock AS (
    SELECT trace, run, host, if(
        bool_and(start_time_ns IS NOT NULL) OVER run_wide,
        (start_time_ns::HUGEINT - min(start_time_ns) OVER run_wide)::DOUBLE * 1000,
        0
    ) AS shift_ps
    FROM _traces
    WINDOW run_wide AS (PARTITION BY run)
),
shown AS (
    FROM _device_spans JOIN clock USING (trace)
    WHERE _is_chosen(device, true)
    QUALIFY row_number() OVER (PARTITION BY run ORDER BY host, length(device), device) <= {lanes}
),
lane AS MATERIALIZED (
    SELECT
        trace, run, host, device,
        row_number() OVER (ORDER BY run, host, length(device), device) AS lane,
        min(start_ps + shift_ps) OVER run_wide AS first_ps,
        greatest(max(end_ps + shift_ps) OVER run_wide - first_ps, 1) / {slices} AS slice_ps,
        shift_ps - first_ps AS lead_ps,
        {ticks} / slice_ps AS ticks_per_ps
    FROM shown
    WINDOW run_wide AS (PARTITION BY run)
),
op AS MATERIALIZED (
    SELECT
        lane, is_collective, is_wait,
        ((start_ps + lead_ps) * ticks_per_ps)::BIGINT AS first_tick,
        ((end_ps + lead_ps) * ticks_per_ps)::BIGINT AS end_tick
    FROM _counted_ops JOIN lane USING (trace, device)
    WHERE is_device_op AND end_tick > first_tick
),
-- Each layer lies within the one before it.
layered AS (
    SELECT lane, first_tick, end_tick,
        unnest(range(CASE WHEN is_collective THEN 3 WHEN is_wait THEN 2 ELSE 1 END)) AS layer
    FROM op
),
covered AS (
    SELECT lane, layer, end_tick,
        end_tick - _newly_covered(first_tick, end_tick, true, max(end_tick) OVER earlier)
            AS from_tick
    FROM layered
    WINDOW earlier AS (
        PARTITION BY lane, layer ORDER BY first_tick
        ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING
    )
),
sliced AS (
    SELECT *, unnest(range(from_tick // {ticks}, (end_tick - 1) // {ticks} + 1)) AS slice
    FROM covered
    WHERE end_tick > from_tick
),
total AS (
    SELECT lane, layer, slice, sum(
        least(end_tick, (slice + 1) * {ticks}) - greatest(from_tick, slice * {ticks})
    ) / {ticks} AS share
    FROM sliced
    GROUP BY ALL
)
SELECT run, lane, host, device, first_ps, slice_ps, layer, slice, share
FROM lane LEFT JOIN total USING (lane)
