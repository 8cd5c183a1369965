-- One row for each device: the first start and the last end over the raw lines of its plane.
-- stored
WITH kind AS (
    SELECT trace, kind_id, plane AS device
    FROM _kind_facts
    WHERE NOT is_derived AND num_occurrences IS NULL
        AND (trace, plane) IN (SELECT (trace, device) FROM _op_kinds WHERE is_device_op)
),
span AS (
    SELECT trace, kind_id, min(start_ps) AS start_ps, max(start_ps + duration_ps) AS end_ps
    FROM _events SEMI JOIN kind USING (trace, kind_id)
    GROUP BY ALL
)
SELECT trace, device, min(start_ps) AS start_ps, max(end_ps) AS end_ps
FROM span JOIN kind USING (trace, kind_id)
GROUP BY ALL
