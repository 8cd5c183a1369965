-- One row for each run: the figures that `diff` sets side by side. Times are for one step and
-- device.
-- stored
WITH device AS (
    SELECT run, avg(busy_ps / steps) AS busy_ps, avg(exposed_collective_ps / steps) AS exposed_ps
    FROM device_time JOIN _step_counts USING (trace)
    WHERE _is_chosen(device, true)
    GROUP BY ALL
)
SELECT run, coalesce(steps, 0) AS steps, step_time_ps, step_time_spread_ps, busy_ps, exposed_ps,
    peak_bytes
FROM (SELECT DISTINCT run FROM _traces)
LEFT JOIN _step_summary USING (run)
LEFT JOIN device USING (run)
LEFT JOIN (SELECT run, max(peak_bytes) AS peak_bytes FROM _memory_answer GROUP BY ALL) USING (run)
