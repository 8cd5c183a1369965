-- One row for each kind of op: its executions and their time; and of those that recur with the
-- steps, their time and the sum of their squared deviations.
-- stored
WITH total AS (
    SELECT
        trace,
        kind_id,
        recurs,
        count(*) AS events,
        sum(occurrences) AS executions,
        sum(self_ps) AS time_ps,
        sum(self_ps::DOUBLE * self_ps) AS squares
    FROM (
        SELECT *, coalesce(start_ps >= first_ps AND start_ps < stop_ps, start_ps IS NULL) AS recurs
        FROM _counted_ops LEFT JOIN _stepping_spans USING (device_no)
    )
    GROUP BY ALL
)
SELECT
    trace,
    kind_id,
    sum(executions)::BIGINT AS count,
    sum(time_ps)::BIGINT AS self_ps,
    sum(if(recurs, time_ps, 0))::BIGINT AS recurring_ps,
    greatest(sum(if(recurs, squares - time_ps::DOUBLE * time_ps / events, 0)), 0) AS scatter
FROM total
GROUP BY ALL
