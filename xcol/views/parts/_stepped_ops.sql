-- _op_spans, with the step of each op.
WITH linked AS (
    SELECT trace, event_id, step
    FROM _numbers
    JOIN _op_links USING (trace, kind_id, position)
    JOIN _launch_steps USING (trace, device_no, link, link_program, bits)
),
framed AS (FROM _devices ANTI JOIN _marker_devices USING (device_no)),
frame AS (FROM _step_frames)
SELECT op.*, step
FROM (FROM _op_spans SEMI JOIN _op_links USING (trace, kind_id)) AS op
LEFT JOIN linked USING (trace, event_id)
UNION ALL
FROM _ops_within('framed', 'frame')
UNION ALL
FROM _ops_in_markers
