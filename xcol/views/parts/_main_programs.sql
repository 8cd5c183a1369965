-- One row for each trace without marked steps: the program with the most time, whose runs stand in.
SELECT trace, program_key
FROM _op_totals
JOIN _op_kinds USING (trace, kind_id)
SEMI JOIN (FROM _step_methods WHERE method = 'module') USING (trace)
WHERE is_device_op AND device_type <> 'TPU' AND (program_id IS NOT NULL OR module IS NOT NULL)
GROUP BY trace, program_key
QUALIFY row_number() OVER (PARTITION BY trace ORDER BY sum(self_ps) DESC, program_key) = 1
