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
-- What each op adds to the union of each set that it is in.
added AS (
    SELECT
        device_no,
        _newly_covered(start_ps, end_ps, true, max(end_ps) OVER earlier) AS busy,
        _newly_covered(start_ps, end_ps, is_wait, max(if(is_wait, end_ps, NULL)) OVER earlier)
            AS wait,
        _newly_covered(
            start_ps, end_ps, is_collective, max(if(is_collective, end_ps, NULL)) OVER earlier
        ) AS collective,
        _newly_covered(start_ps, end_ps, can_hide, max(if(can_hide, end_ps, NULL)) OVER earlier)
            AS hiding,
        _newly_covered(
            start_ps, end_ps, can_hide OR is_collective,
            max(if(can_hide OR is_collective, end_ps, NULL)) OVER earlier
        ) AS either
    FROM op
    WINDOW earlier AS (
        PARTITION BY device_no ORDER BY start_ps ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING
    )
),
total AS (
    SELECT
        device_no,
        sum(busy)::BIGINT AS busy_ps,
        sum(wait)::BIGINT AS wait_ps,
        sum(collective)::BIGINT AS collective_ps,
        -- What the collectives add to the ops that could hide them.
        sum(either - hiding)::BIGINT AS exposed_ps
    FROM added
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
