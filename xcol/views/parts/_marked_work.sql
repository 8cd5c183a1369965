-- One row for each launch or TPU frame that a marker asked for, however much later it ran. Its
-- causes are followed back to a thread that has markers, through up to four others. (DuckDB has no
-- ASOF join in a recursive query.)
-- stored
-- only if: FROM _step_methods WHERE method = 'marker'
-- columns: device_no INTEGER, link VARCHAR, link_program UBIGINT, bits BIGINT, step BIGINT
WITH correlated AS (FROM _marked_launches WHERE link = 'correlation'),
asked AS (
    SELECT
        trace, device_no, link, link_program, bits,
        coalesce(gpu.timeline, cpu.timeline, launch.timeline) AS timeline,
        coalesce(gpu.launch_ps, cpu.launch_ps, start_ps) AS at_ps
    FROM _marked_launches AS launch
    LEFT JOIN (
        SELECT trace, 'correlation' AS link, correlation_id AS bits, timeline, launch_ps
        FROM _gpu_launches_in('correlated')
    ) AS gpu USING (trace, link, bits)
    LEFT JOIN _cpu_dispatches AS cpu USING (trace, link, link_program, bits)
    UNION ALL
    SELECT trace, device_no, 'frame', 0::UBIGINT, event_id, timeline, start_ps
    FROM _tpu_frames
    WHERE method = 'marker'
),
once AS (FROM _one_cause_back('asked')),
twice AS (FROM _one_cause_back('once')),
thrice AS (FROM _one_cause_back('twice')),
origin AS (FROM _one_cause_back('thrice'))
SELECT device_no, link, link_program, bits, step
FROM origin
ASOF JOIN _markers AS marker ON origin.trace = marker.trace AND at_ps >= marker.start_ps
WHERE at_ps <= marker.end_ps
