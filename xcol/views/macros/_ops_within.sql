-- The ops that have no linking number, on some devices, each with the step of the stretch of time
-- that it starts in.
(devices, stretches) AS TABLE
SELECT op.*, if(op.start_ps < stretch.end_ps OR op.end_ps = stretch.end_ps, step, NULL) AS step
FROM (
    FROM _op_spans
    SEMI JOIN (
        FROM _op_kinds SEMI JOIN query_table(devices) USING (device_no)
        ANTI JOIN _op_links USING (trace, kind_id)
    ) USING (trace, kind_id)
) AS op
ASOF LEFT JOIN query_table(stretches) AS stretch USING (device_no, start_ps)
