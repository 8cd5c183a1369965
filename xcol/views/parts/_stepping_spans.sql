-- One row for each device: from its first step's start until a step after its last would start.
-- Work in there recurs with the steps, even between them; work outside is warm-up or wind-down.
WITH span AS (
    SELECT device_no, start_ps, end_ps FROM _device_step_spans
    UNION ALL
    SELECT device_no, start_ps, end_ps
    FROM _step_markers JOIN _devices USING (trace)
    WHERE NOT is_device_op
)
SELECT
    device_no,
    min(start_ps) AS first_ps,
    greatest(
        max(end_ps), max(start_ps) + (max(start_ps) - min(start_ps)) // nullif(count(*) - 1, 0)
    ) AS stop_ps
FROM span
GROUP BY ALL
