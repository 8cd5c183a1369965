-- One row for each stretch of a device's time that is known to be a step's. Ops that have no
-- linking number belong to the stretch in which they start.
-- stored
WITH main_module AS (
    SELECT trace, name
    FROM _tpu_frames
    WHERE method = 'module'
    GROUP BY trace, name
    QUALIFY row_number() OVER (PARTITION BY trace ORDER BY sum(end_ps - start_ps) DESC, name) = 1
)
SELECT trace, device, step, start_ps, end_ps
FROM _tpu_frames JOIN (SELECT *, bits AS event_id FROM _marked_work WHERE link = 'frame') USING (trace, device, event_id)
UNION ALL
SELECT trace, device, row_number() OVER (PARTITION BY trace, device ORDER BY start_ps) - 1, start_ps, end_ps
FROM _tpu_frames
WHERE method = 'steps_line' OR (trace, name) IN (SELECT (trace, name) FROM main_module)
UNION ALL
FROM _inferred_runs
UNION ALL
SELECT trace, device, step, min(start_ps), max(end_ps)
FROM _launch_steps
WHERE link = 'group_id'
GROUP BY ALL
