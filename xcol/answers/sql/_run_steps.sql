-- One row for each step of a run. It takes as long as its slowest host, or chosen device.
-- stored
WITH on_chosen AS (
    SELECT trace, step, max(duration_ps) AS duration_ps, max(period_ps) AS period_ps
    FROM device_steps
    WHERE _is_chosen(device, false)
    GROUP BY ALL
)
SELECT
    run,
    run_step AS step,
    count(*) AS hosts,
    max(coalesce(on_chosen.duration_ps, own.duration_ps)) AS duration_ps,
    max(if(on_chosen.step IS NULL, own.period_ps, on_chosen.period_ps)) AS period_ps,
    min(inferred_from) AS inferred_from
FROM _host_steps AS own LEFT JOIN on_chosen USING (trace, step)
WHERE on_chosen.step IS NOT NULL OR _is_chosen(NULL, true)
GROUP BY ALL
