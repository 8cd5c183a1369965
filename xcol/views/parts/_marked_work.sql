-- One row for each launch or TPU frame that a marker asked for, however much later it ran. Its
-- causes are followed back to a thread that has markers, or as far as they go.
-- stored
WITH RECURSIVE work AS MATERIALIZED (
    SELECT
        trace, device, link, link_program, bits,
        coalesce(gpu.timeline, cpu.timeline, launch.timeline) AS timeline,
        coalesce(gpu.launch_ps, cpu.launch_ps, start_ps) AS at_ps
    FROM _launches AS launch
    SEMI JOIN (FROM _step_methods WHERE method = 'marker') USING (trace)
    LEFT JOIN (
        SELECT trace, 'correlation_id' AS link, correlation_id AS bits, timeline, launch_ps FROM _gpu_launches
    ) AS gpu USING (trace, link, bits)
    LEFT JOIN _cpu_dispatches AS cpu USING (trace, link, link_program, bits)
    UNION ALL
    SELECT trace, device, 'frame', 0, event_id, timeline, start_ps FROM _tpu_frames WHERE method = 'marker'
),
unmarked_cause AS MATERIALIZED (
    FROM _causes ANTI JOIN _markers USING (trace, timeline)
),
traced AS (
    SELECT *, 0 AS hops FROM work
    UNION ALL
    SELECT traced.trace, device, link, link_program, bits, cause_timeline, cause_ps, hops + 1
    FROM traced
    ASOF JOIN unmarked_cause AS cause
        ON traced.trace = cause.trace AND traced.timeline = cause.timeline AND at_ps >= cause.start_ps
    WHERE at_ps <= cause.end_ps AND hops < 8
),
origin AS (
    SELECT trace, device, link, link_program, bits, arg_max(at_ps, hops) AS at_ps FROM traced GROUP BY ALL
)
SELECT origin.*, step
FROM origin ASOF JOIN _markers AS marker ON origin.trace = marker.trace AND at_ps >= marker.start_ps
WHERE at_ps <= marker.end_ps
