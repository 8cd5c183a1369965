-- One row for each step of a trace. Device work belongs to the step that launched it, also when it
-- runs after the step's marker has ended.
-- stored
WITH on_device AS (
    SELECT
        trace, step, min(start_ps) AS start_ps, max(end_ps - start_ps) AS duration_ps,
        max(end_ps) AS end_ps,
        bool_or(device LIKE '/device:%') AS on_accelerator
    FROM _device_step_spans
    GROUP BY ALL
),
timed AS (
    SELECT
        trace,
        step,
        -- A program that does not wait for its CPU ops has markers that time only their dispatch.
        avg((on_device.end_ps > marker.end_ps)::INTEGER) OVER (PARTITION BY trace) > 0.5
            AS is_queued,
        coalesce(on_accelerator OR is_queued AND on_device.step IS NOT NULL, false)
            OR marker.step IS NULL AS by_device,
        if(by_device, on_device.start_ps, marker.start_ps) AS start_ps,
        if(by_device, duration_ps, marker.end_ps - marker.start_ps) AS duration_ps,
        coalesce(has_own_number, false) AS has_own_number
    FROM on_device FULL JOIN _step_markers AS marker USING (trace, step)
)
SELECT
    trace,
    run,
    host,
    step,         -- the marker's step_num, else the file's group_id, else a count from 0
    start_ps,     -- of its first work on an accelerator, or on the CPU, of its marker unless its ops outlast that
    duration_ps,  -- of its longest device step, or likewise of its marker
    lead(start_ps) OVER (PARTITION BY trace ORDER BY start_ps, step) - start_ps
        AS period_ps,  -- to the start of the next step; NULL for the last
    if(mixed_clocks, NULL, _wall_ns(start_time_ns, start_ps))
        AS wall_ns,    -- the start in epoch time; NULL if the trace has no wall clock
    has_own_number,    -- whether `step` is the program's step_num, which hosts share
    inferred_from      -- NULL if the program marked its steps; else what stands in for markers
FROM timed JOIN _step_origins USING (trace) JOIN _traces USING (trace)
