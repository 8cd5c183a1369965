-- One row for each step and device. The host is a device only in a trace without an accelerator.
SELECT
    trace,
    run,
    host,
    device,    -- its plane's name
    step,      -- as in `steps`
    start_ps,  -- of the step's first work on this device
    end_ps - start_ps
        AS duration_ps,  -- to the end of its last
    lead(start_ps) OVER (PARTITION BY device_no ORDER BY start_ps, step) - start_ps
        AS period_ps,    -- to the start of the next step; NULL for the last
    inferred_from        -- as in `steps`
FROM _device_step_spans JOIN _step_origins USING (trace) JOIN _traces USING (trace)
