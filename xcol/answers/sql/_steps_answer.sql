-- One row for each step of a run. An outlier is off the median by three spreads and by 10%.
-- stored
SELECT
    run,
    step,
    hosts,
    duration_ps,
    period_ps,
    abs(duration_ps - median_ps) > greatest(3 * duration_spread_ps, 0.1 * median_ps) AS is_outlier,
    straggler,
    straggler_wait_ps,
    step_time_ps,
    median_ps,
    p95_ps,
    inferred_from
FROM _run_steps
JOIN _step_summary USING (run)
LEFT JOIN (SELECT *, run_step AS step FROM _stragglers) USING (run, step)
