-- One row for each kind of op that carries a number which leads to its step: that number's place.
SELECT
    trace,
    kind_id,
    device,
    is_device_op,
    timeline,
    program_id,
    module,
    CASE
        WHEN method = 'group_id' THEN 'group_id'
        WHEN method = 'marker' AND device_type = 'GPU' THEN 'correlation_id'
        WHEN device_type = 'CPU' THEN 'run_id'
    END AS link,
    CASE link
        WHEN 'group_id' THEN group_at
        WHEN 'correlation_id' THEN correlation_at
        WHEN 'run_id' THEN run_at
    END AS position
FROM _op_kinds JOIN _step_methods USING (trace)
WHERE position IS NOT NULL AND num_occurrences IS NULL
