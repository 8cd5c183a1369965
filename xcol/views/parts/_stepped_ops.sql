-- _op_spans, with the step of each op.
-- A group is the same step on every device, and on the host.
WITH launch AS (
    SELECT DISTINCT trace, if(link = 'group', 0, device_no) AS link_device, link, link_program,
        bits, step
    FROM _launch_steps
),
linked AS (
    SELECT trace, event_id, step
    FROM _numbers
    JOIN (SELECT *, if(link = 'group', 0, device_no) AS link_device FROM _op_links)
        USING (trace, kind_id, position)
    JOIN launch USING (trace, link_device, link, link_program, bits)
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
