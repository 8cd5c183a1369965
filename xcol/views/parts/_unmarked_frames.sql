-- One row for each stretch of a device's time that is a step's, where no marker says so.
-- stored
-- only if: FROM _step_methods WHERE method <> 'marker'
-- columns: device_no INTEGER, step BIGINT, start_ps BIGINT, end_ps BIGINT
WITH frame AS MATERIALIZED (FROM _tpu_frames WHERE method <> 'marker'),
main_module AS (
    SELECT program
    FROM frame
    GROUP BY trace, program
    QUALIFY 1 = row_number() OVER (
        PARTITION BY trace ORDER BY sum(end_ps - start_ps) DESC, min(start_ps)
    )
),
unnumbered AS (
    SELECT device_no, start_ps, end_ps
    FROM frame
    WHERE method = 'steps_line' OR program IN (FROM main_module)
    UNION ALL
    FROM _launched_runs
    UNION ALL
    FROM _guessed_runs
)
SELECT device_no, step, start_ps, end_ps FROM _in_step_order('unnumbered')
UNION ALL
SELECT device_no, step, min(start_ps), max(end_ps) FROM _unmarked_launch_steps GROUP BY ALL
