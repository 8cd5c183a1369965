-- One row for each run of the main program on a GPU: the kernels that one host event launched.
-- stored
-- only if: FROM _main_programs
-- columns: device_no INTEGER, start_ps BIGINT, end_ps BIGINT
WITH kind AS (
    SELECT trace, kind_id, device_no, module, correlation_at AS position
    FROM _op_kinds
    SEMI JOIN _main_programs USING (trace, program_key)
    ANTI JOIN _op_links USING (trace, kind_id)
    WHERE device_type = 'GPU' AND num_occurrences IS NULL
),
execution AS (
    SELECT trace, timeline, event_id AS run_event, start_ps AS launch_ps,
        start_ps + duration_ps AS until_ps
    FROM _events
    JOIN (
        FROM _kind_facts
        WHERE (trace, name) IN (SELECT (trace, module || ':XLA GPU module') FROM kind)
    ) USING (trace, kind_id)
),
launch AS (
    SELECT launch.trace, correlation_id AS bits, run_event
    FROM _gpu_launches_in('execution') AS launch
    ASOF JOIN execution USING (timeline, launch_ps)
    WHERE launch.launch_ps <= until_ps
)
SELECT device_no, min(start_ps) AS start_ps, max(end_ps) AS end_ps
FROM _numbered_events('kind') JOIN launch USING (trace, bits)
GROUP BY device_no, run_event
