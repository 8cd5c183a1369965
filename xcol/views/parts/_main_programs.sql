-- One row for each trace without marked steps: the program with the most time, whose runs stand in.
-- stored
WITH candidate AS (
    SELECT trace, kind_id, program_key
    FROM _op_kinds SEMI JOIN (FROM _step_methods WHERE method = 'module') USING (trace)
    WHERE is_device_op AND device_type <> 'TPU' AND (program_id IS NOT NULL OR module IS NOT NULL)
)
SELECT trace, program_key
FROM _self_time_of('candidate')
GROUP BY trace, program_key
QUALIFY row_number() OVER (PARTITION BY trace ORDER BY sum(self_ps) DESC, program_key) = 1
