-- One row for each device that ran ops: how its time divides. Overlapping ops count once. The host
-- is a device only in a trace without an accelerator.
-- stored
WITH op AS MATERIALIZED (
    SELECT
        trace, device, start_ps, end_ps, is_wait, is_collective,
        self_ps = duration_ps AND NOT is_collective AS hides_collectives
    FROM _counted_ops
    WHERE is_device_op AND start_ps IS NOT NULL
),
hiding AS (
    FROM op WHERE (trace, device) IN (SELECT (trace, device) FROM _op_kinds WHERE is_collective)
),
-- Exposed time is what the collectives add to the union of the ops that could hide them.
member AS (
    SELECT 'busy' AS part, trace, device, start_ps, end_ps FROM op
    UNION ALL
    SELECT 'wait', trace, device, start_ps, end_ps FROM op WHERE is_wait
    UNION ALL
    SELECT 'collective', trace, device, start_ps, end_ps FROM op WHERE is_collective
    UNION ALL
    SELECT 'hiding', trace, device, start_ps, end_ps FROM hiding WHERE hides_collectives
    UNION ALL
    SELECT 'both', trace, device, start_ps, end_ps FROM hiding WHERE hides_collectives OR is_collective
),
covered AS (
    SELECT part, trace, device, _newly_covered(start_ps, end_ps, max(end_ps) OVER (
        PARTITION BY part, trace, device ORDER BY start_ps
        ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING
    )) AS time_ps
    FROM member
),
total AS (
    SELECT
        trace,
        device,
        sum(if(part = 'busy', time_ps, 0))::BIGINT AS busy_ps,
        sum(if(part = 'wait', time_ps, 0))::BIGINT AS wait_ps,
        sum(if(part = 'collective', time_ps, 0))::BIGINT AS collective_ps,
        sum(CASE part WHEN 'both' THEN time_ps WHEN 'hiding' THEN -time_ps ELSE 0 END)::BIGINT AS exposed_ps
    FROM (SELECT part, trace, device, sum(time_ps) AS time_ps FROM covered GROUP BY ALL)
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
FROM total JOIN _device_spans USING (trace, device) JOIN _traces USING (trace)
