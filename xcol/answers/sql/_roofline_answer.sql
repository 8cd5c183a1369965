-- One row for each op of a run that has FLOPs on record. Rates are those of one device.
SELECT
    run,
    op AS name,
    module,
    category,
    scope,
    sum(count)::BIGINT AS count,
    sum(own.self_ps)::BIGINT AS self_ps,
    weighted_avg(own.flops_per_second, duration_ps) AS flops_per_second,
    sum(flops) / nullif(sum(bytes_accessed), 0) AS intensity,
    weighted_avg(own.flops_share, duration_ps) AS flops_share,
    weighted_avg(own.bandwidth_share, duration_ps) AS bandwidth_share,
    arg_max(bound, duration_ps) AS bound,
    min(reason) AS reason
FROM roofline AS own
WHERE flops IS NOT NULL AND _is_chosen(device, true)
GROUP BY run, program_id, module, op, category, scope
