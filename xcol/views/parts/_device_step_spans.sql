-- One row for each step and device: from the start of its first work there to the end of its last.
-- stored
WITH work AS (
    FROM _step_frames
    UNION ALL
    SELECT device_no, step, start_ps, end_ps FROM _launch_steps
    UNION ALL
    SELECT device_no, step, start_ps, end_ps FROM _ops_in_markers
    WHERE is_device_op AND step IS NOT NULL
),
span AS (
    SELECT device_no, step, min(start_ps) AS start_ps, max(end_ps) AS end_ps FROM work GROUP BY ALL
)
SELECT trace, device, device_no, step, start_ps, end_ps
FROM span JOIN _devices USING (device_no)
WHERE is_device_op
