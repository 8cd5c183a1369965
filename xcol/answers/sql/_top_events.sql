-- Self time by event name, over all raw lines. Events belong to no step.
SELECT
    run,
    name,
    sum(events * coalesce(num_occurrences, 1))::BIGINT AS count,
    sum(total.self_ps)::BIGINT AS self_ps,
    sum(total.self_ps) / nullif(sum(sum(total.self_ps)) OVER (PARTITION BY run), 0) AS share,
    NULL::DOUBLE AS self_ps_per_step,
    NULL::DOUBLE AS self_ps_per_step_min,
    NULL::DOUBLE AS self_ps_per_step_max
FROM _event_totals AS total JOIN _kind_names USING (trace, kind_id) JOIN _traces USING (trace)
WHERE NOT is_derived AND _is_chosen(plane, true)
GROUP BY run, name
