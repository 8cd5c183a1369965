-- One row for each op and device: how near it runs to the device's peaks. Rates are over the op's
-- whole duration, as its FLOPs include those of the ops inside it.
-- stored
WITH kind_total AS (
    SELECT trace, kind_id, sum(occurrences) AS count, sum(duration_ps) AS duration_ps,
        sum(self_ps) AS self_ps
    FROM _counted_ops
    WHERE is_device_op
    GROUP BY ALL
),
total AS (
    SELECT
        trace, device, program_id, module, op, category, scope,
        -- Such an op only begins or awaits work that runs beside other ops.
        bool_or(regexp_matches(opcode, '-(start|update|done)$')) AS is_asynchronous,
        sum(count)::BIGINT AS count,
        sum(duration_ps)::BIGINT AS duration_ps,
        sum(self_ps)::BIGINT AS self_ps,
        sum(count * flops::DOUBLE) AS flops,
        sum(count * bytes_accessed::DOUBLE) AS bytes_accessed,
        sum(count * coalesce(_hbm_bytes(memory_access_breakdown), bytes_accessed)::DOUBLE)
            AS hbm_bytes
    FROM kind_total JOIN _op_kinds USING (trace, kind_id)
    GROUP BY ALL
)
SELECT
    total.trace,
    _traces.run,
    _traces.host,
    total.device,    -- its plane's name
    program_id,      -- as in `ops`
    module,          -- as in `ops`
    op,              -- as in `ops`
    category,        -- as in `ops`
    scope,           -- as in `ops`
    count,           -- of executions
    duration_ps,     -- of them all
    self_ps,         -- of them all
    flops,           -- of them all
    bytes_accessed,  -- by them all, in any memory
    hbm_bytes,       -- the part of that in main memory; all of it where the trace does not say
    flops / working_seconds
        AS flops_per_second,  -- achieved
    flops / nullif(bytes_accessed, 0)
        AS intensity,         -- FLOPs for each byte accessed
    flops_per_second / peak_flops_per_second
        AS flops_share,       -- of the device's peak
    hbm_bytes / working_seconds / peak_bytes_per_second
        AS bandwidth_share,   -- of the main memory's peak
    CASE
        WHEN flops_share > bandwidth_share THEN 'compute'
        WHEN bandwidth_share > 0 AND flops_share IS NOT NULL THEN 'memory'
    END AS bound,             -- compute or memory: whichever share is higher
    CASE
        WHEN flops IS NULL THEN 'the trace records no FLOPs for its ops, as only TPU captures do'
        WHEN peak_flops_per_second IS NULL
            THEN 'the trace does not state the peak FLOP/s of the device'
        WHEN is_asynchronous
            THEN 'its work runs in the background, so its time is not that of the work'
        WHEN duration_ps = 0 THEN 'the op took no measurable time'
    END AS reason             -- why `flops_share` is NULL
FROM (
    SELECT *, if(is_asynchronous, NULL, nullif(duration_ps, 0) / 1e12) AS working_seconds FROM total
) AS total
JOIN _traces USING (trace)
LEFT JOIN device_info AS info ON info.trace = total.trace AND info.device = total.device
