-- One row for each kind of op that carries a number which leads to its step: that number's place.
SELECT
    trace,
    kind_id,
    device_no,
    is_device_op,
    timeline,
    method,
    CASE
        WHEN method = 'group_id' THEN 'group'
        WHEN method = 'marker' AND device_type = 'GPU' THEN 'correlation'
        WHEN device_type <> 'TPU' THEN 'run'
    END AS link,
    -- Each program counts its own runs.
    if(link = 'run', program_key, 0) AS link_program,
    CASE link
        WHEN 'group' THEN group_at
        WHEN 'correlation' THEN correlation_at
        WHEN 'run' THEN run_at
    END AS position
FROM _op_kinds JOIN _step_methods USING (trace)
WHERE position IS NOT NULL AND num_occurrences IS NULL
