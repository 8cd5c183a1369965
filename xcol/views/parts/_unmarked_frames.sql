-- One row for each stretch of a device's time that is a step's, where no marker says so.
-- stored
WITH frame AS MATERIALIZED (FROM _tpu_frames WHERE method <> 'marker'),
main_module AS (
    SELECT program
    FROM frame
    GROUP BY trace, program
    QUALIFY row_number() OVER (PARTITION BY trace ORDER BY sum(end_ps - start_ps) DESC, min(start_ps)) = 1
)
SELECT device_no, row_number() OVER (PARTITION BY device_no ORDER BY start_ps) - 1 AS step, start_ps, end_ps
FROM frame
WHERE method = 'steps_line' OR program IN (FROM main_module)
UNION ALL
FROM _inferred_runs
UNION ALL
SELECT device_no, step, min(start_ps), max(end_ps) FROM _unmarked_launch_steps GROUP BY ALL
