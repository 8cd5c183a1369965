-- One row for each device that ran ops: how its time divides. Overlapping ops count once. The host
-- is a device only in a trace without an accelerator.
-- stored
WITH op AS (
    SELECT
        device_no, start_ps, end_ps, is_wait, is_collective,
        self_ps = duration_ps AND NOT is_collective AS can_hide
    FROM _counted_ops
    WHERE is_device_op AND start_ps IS NOT NULL
),
-- How far the earlier ops of each set reach.
reach AS (
    SELECT
        *,
        max(end_ps) OVER earlier AS any_to,
        max(end_ps) FILTER (is_wait) OVER earlier AS wait_to,
        max(end_ps) FILTER (is_collective) OVER earlier AS collective_to,
        max(end_ps) FILTER (can_hide) OVER earlier AS hiding_to
    FROM op
    WINDOW earlier AS (
        PARTITION BY device_no ORDER BY start_ps ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING
    )
),
total AS (
    SELECT
        device_no,
        sum(_newly_covered(start_ps, end_ps, true, any_to))::BIGINT AS busy_ps,
        sum(_newly_covered(start_ps, end_ps, is_wait, wait_to))::BIGINT AS wait_ps,
        sum(_newly_covered(start_ps, end_ps, is_collective, collective_to))::BIGINT AS collective_ps,
        -- What the collectives add to the ops that could hide them.
        sum(
            _newly_covered(
                start_ps, end_ps, can_hide OR is_collective, greatest(hiding_to, collective_to)
            )
            - _newly_covered(start_ps, end_ps, can_hide, hiding_to)
        )::BIGINT AS exposed_ps
    FROM reach
    GROUP BY ALL
)
SELECT
    trace,
    run,
    host,
    device,         -- its plane's name
    end_ps - start_ps
        AS span_ps, -- from first start to last end, over all raw lines of the plane
    busy_ps,        -- the union of its ops
    span_ps - busy_ps
        AS idle_ps, -- the rest of the span
    wait_ps,        -- the part of busy time in *-done, infeed and outfeed ops
    collective_ps,  -- the union of its collectives
    exposed_ps
        AS exposed_collective_ps  -- the part of that in which no other leaf op runs
FROM total
JOIN _devices USING (device_no)
JOIN _device_spans USING (trace, device)
JOIN _traces USING (trace)
