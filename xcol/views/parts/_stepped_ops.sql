-- _op_spans, with the step of each op.
WITH linked AS (
    SELECT
        trace, event_id, link, bits,
        if(link = 'run_id', coalesce(program_id, 0), 0) AS link_program
    FROM _numbers JOIN _op_links USING (trace, kind_id, position)
)
SELECT op.*, step
FROM (FROM _op_spans SEMI JOIN _op_links USING (trace, kind_id)) AS op
JOIN linked USING (trace, event_id)
LEFT JOIN _launch_steps USING (trace, device, link, link_program, bits)
UNION ALL
SELECT * EXCLUDE (by_marker) FROM _unlinked_ops
