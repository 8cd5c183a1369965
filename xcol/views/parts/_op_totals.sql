-- One row for each kind of op: its executions, their time, and the sum of their squared deviations.
-- stored
WITH total AS (
    SELECT trace, kind_id, count(*) AS events, sum(op_self_ps) AS self_ps,
        sum(op_self_ps::DOUBLE * op_self_ps) AS squares
    FROM _events SEMI JOIN _op_kinds USING (trace, kind_id)
    GROUP BY ALL
)
SELECT trace, kind_id, events * coalesce(num_occurrences, 1) AS count, self_ps::BIGINT AS self_ps,
    squares - self_ps::DOUBLE * self_ps / events AS scatter
FROM total JOIN _op_kinds USING (trace, kind_id)
