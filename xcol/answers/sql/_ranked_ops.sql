-- One row for each kind of op that is ranked: those of accelerators where a run has any.
SELECT
    op.*, run, count, self_ps, recurring_ps, scatter, steps,
    device_type <> 'CPU' OR bool_and(device_type = 'CPU') OVER (PARTITION BY run) AS by_default
FROM _op_kinds AS op
JOIN _counted_op_totals USING (trace, kind_id)
JOIN _traces USING (trace)
LEFT JOIN _step_counts USING (trace)
QUALIFY _is_chosen(device, by_default)
