-- The ops that only their time can place in a marked step.
WITH unframed AS (FROM _marker_devices),
marker AS (
    SELECT device_no, step, start_ps, end_ps FROM _markers JOIN unframed USING (trace)
)
FROM _ops_within('unframed', 'marker')
