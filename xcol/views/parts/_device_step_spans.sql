-- One row for each step and device: from the start of its first work there to the end of its last.
-- stored
WITH work AS (
    SELECT trace, device, step, start_ps, end_ps FROM _launch_steps WHERE is_device_op
    UNION ALL
    FROM _step_frames
    WHERE device LIKE '/device:TPU:%' OR (trace, device) IN (SELECT (trace, device) FROM _op_kinds WHERE is_device_op)
    UNION ALL
    SELECT trace, device, step, start_ps, end_ps
    FROM _unlinked_ops
    WHERE by_marker AND is_device_op AND step IS NOT NULL
        AND trace IN (SELECT trace FROM _markers)
)
SELECT trace, device, step, min(start_ps) AS start_ps, max(end_ps) AS end_ps
FROM work
GROUP BY ALL
