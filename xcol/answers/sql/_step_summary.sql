-- One row for each run that has steps. The headline is the median period, or with none, the
-- duration.
-- stored
SELECT
    run,
    count(*) AS steps,
    median(duration_ps) AS median_ps,
    quantile_cont(duration_ps, 0.95) AS p95_ps,
    _spread(duration_ps) AS duration_spread_ps,
    coalesce(median(period_ps), median_ps) AS step_time_ps,
    coalesce(_spread(period_ps), duration_spread_ps) AS step_time_spread_ps
FROM _run_steps
GROUP BY run
