-- _op_totals, over the selected steps.
-- stored
SELECT trace, kind_id, sum(occurrences)::BIGINT AS count, sum(self_ps)::BIGINT AS self_ps,
    count(*) * var_pop(op.self_ps) AS scatter
FROM _counted_ops AS op
GROUP BY ALL
