-- One row for each step in which one host keeps the others waiting: the host with the least time
-- in its collectives, if that is less by more than their usual spread and 5% of the step.
-- only if: SELECT run FROM _traces GROUP BY run HAVING count(*) > 1
-- columns: run VARCHAR, run_step BIGINT, straggler VARCHAR, straggler_wait_ps BIGINT
WITH shared_run AS (
    SELECT trace FROM _traces QUALIFY count(*) OVER (PARTITION BY run) > 1
),
waiting AS (
    SELECT trace, step, sum(self_ps) / count(DISTINCT device_no) AS collective_ps
    FROM _stepped_ops SEMI JOIN shared_run USING (trace)
    WHERE is_collective AND is_device_op
    GROUP BY ALL
),
by_host AS (
    SELECT run, run_step, host, duration_ps, collective_ps FROM _host_steps
    JOIN waiting USING (trace, step)
),
usual AS (
    SELECT run, median(spread_ps) AS spread_ps
    FROM (SELECT run, _spread(collective_ps) AS spread_ps FROM by_host GROUP BY run, host)
    GROUP BY ALL
)
SELECT
    run,
    run_step,
    arg_min(host, (collective_ps, host)) AS straggler,
    round(max(collective_ps) - min(collective_ps))::BIGINT AS straggler_wait_ps
FROM by_host JOIN usual USING (run)
GROUP BY run, run_step, spread_ps
HAVING straggler_wait_ps > greatest(3 * spread_ps, 0.05 * max(duration_ps))
