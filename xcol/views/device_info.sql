-- One row for each TPU core or GPU, used or not: what it is and what it can do at best. What the
-- trace lacks comes from `named_devices`, and the host has a row if a CPU is among those.
-- stored
WITH stat AS (
    SELECT
        *,
        coalesce(double_value, int_value) AS given,
        if(given > 0 AND given < 1e18, given, NULL) AS number
    FROM plane_stats
),
stated AS (
    SELECT
        trace,
        plane.name AS device,
        any_value(str_value) FILTER (stat.name = 'device_vendor') AS vendor,
        any_value(str_value) FILTER (stat.name IN ('gpu_device_name', 'device_type_string'))
            AS model,
        max(number) FILTER (stat.name = 'clock_rate') * 1e3 AS clock_hz,
        max(number) FILTER (stat.name = 'core_count') AS core_count,
        max(number) FILTER (stat.name = 'memory_size') AS memory_bytes,
        max(number) FILTER (stat.name = 'compute_cap_major')::BIGINT || '.'
            || coalesce(max(number) FILTER (stat.name = 'compute_cap_minor'), 0)::BIGINT
            AS architecture,
        coalesce(
            max(number) FILTER (stat.name = 'peak_hbm_bw_gigabytes_per_second') * 1e9,
            max(number) FILTER (stat.name = 'memory_bandwidth')
        ) AS bandwidth,
        max(number) FILTER (stat.name = 'peak_teraflops_per_second') * 1e12 AS peak_flops
    FROM _planes AS plane LEFT JOIN stat USING (trace, plane_index)
    WHERE plane.name SIMILAR TO '/device:(TPU|GPU):.*|/host:CPU'
    GROUP BY ALL
),
filled AS (
    SELECT
        trace,
        run,
        host,
        device,
        peak_flops,
        coalesce(stated.vendor, named.vendor) AS vendor,
        coalesce(stated.model, named.model) AS model,
        coalesce(stated.architecture, named.architecture) AS architecture,
        coalesce(stated.core_count, named.core_count) AS core_count,
        coalesce(stated.clock_hz, named.clock_hz) AS clock_hz,
        coalesce(stated.memory_bytes, named.memory_bytes) AS memory_bytes,
        coalesce(stated.bandwidth, named.bandwidth) AS bandwidth
    FROM stated JOIN _traces USING (trace) LEFT JOIN _named_facts AS named USING (run, device)
    WHERE device <> '/host:CPU' OR named.device IS NOT NULL
),
rated AS (
    SELECT *, try_cast(architecture AS DOUBLE) AS capability, CASE
        WHEN vendor ILIKE 'nvidia%' THEN CASE
            WHEN capability >= 10 THEN 8192
            WHEN capability >= 9 THEN 4096
            WHEN capability >= 8.6 THEN 1024
            WHEN capability >= 8 THEN 2048
            WHEN capability >= 7 THEN 1024
            WHEN capability >= 5 THEN 256
            WHEN capability >= 3 THEN 384
            WHEN capability >= 2 THEN 64
        END
        WHEN vendor SIMILAR TO '(?i)(amd|advanced micro).*' THEN CASE
            WHEN regexp_matches(concat(model, architecture), 'gfx90[8a]') THEN 1024
            WHEN contains(concat(model, architecture), 'gfx942') OR capability = 9.4 THEN 2048
            WHEN contains(concat(model, architecture), 'gfx950') OR capability = 9.5 THEN 4096
        END
    END AS flops_per_core_cycle
    FROM filled
)
SELECT
    trace,
    run,
    host,
    device,        -- its plane's name
    vendor,        -- such as Nvidia or AMD
    model,         -- such as TPU v6 Lite
    architecture,  -- a GPU's compute capability
    try_cast(core_count AS BIGINT) AS core_count,      -- a GPU's multiprocessors, or a CPU's cores
    try_cast(clock_hz AS BIGINT) AS clock_hz,          -- its clock rate
    try_cast(memory_bytes AS BIGINT) AS memory_bytes,  -- the size of its memory
    bandwidth
        AS peak_bytes_per_second,  -- of its main memory
    coalesce(peak_flops, core_count * clock_hz * flops_per_core_cycle)
        AS peak_flops_per_second   -- as stated, or by a GPU's vendor: cores x clock x FLOP a cycle
FROM rated
