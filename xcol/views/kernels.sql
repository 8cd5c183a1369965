-- One row for each launch of a GPU kernel. Copies are in `ops`, not here.
WITH kind AS (
    SELECT
        _op_kinds.*,
        run,
        host,
        try_cast(regexp_extract(kernel_details, '\bregs:(\d+)', 1) AS BIGINT) AS stated_registers,
        -- AMD's profiler has filled NVIDIA's keys with noise. No GPU has this many registers a
        -- thread.
        coalesce(stated_registers <= 1024, true) AS is_plausible,
        list_sum(regexp_extract_all(
            kernel_details, '\b(?:shm|static_shared|dynamic_shared|group_mem):(\d{1,15})\b', 1
        )::BIGINT[])::BIGINT AS stated_shared_bytes
    FROM _op_kinds JOIN _traces USING (trace)
    WHERE device_type = 'GPU' AND kernel_details IS NOT NULL AND num_occurrences IS NULL
),
correlation AS (
    SELECT trace, event_id, bits AS correlation_id
    FROM _numbers
    SEMI JOIN (SELECT trace, kind_id, correlation_at AS position FROM kind)
        USING (trace, kind_id, position)
)
SELECT
    trace,
    run,
    host,
    event_id::BIGINT AS event_id,  -- its row in `events` and `ops`
    device,           -- its plane's name
    kernel AS name,   -- the kernel's name
    op,               -- as in `ops`
    framework_op,     -- as in `ops`
    start_ps,         -- from the trace's origin
    duration_ps,      -- how long it ran
    nullif(regexp_extract(kernel_details, '\bgrid:(\S+)', 1), '')
        AS grid,      -- blocks, as x,y,z
    nullif(regexp_extract(kernel_details, '\bblock:(\S+)', 1), '')
        AS block,     -- threads of a block, as x,y,z
    if(is_plausible, stated_registers, NULL)
        AS registers,     -- of a thread; NULL where the profiler wrote none, or noise
    if(is_plausible, stated_shared_bytes, NULL)
        AS shared_bytes,  -- static and dynamic shared memory of a block; NULL likewise
    correlation_id,   -- shared with the host event that launched it
    start_ps - launch_ps
        AS launch_latency_ps  -- from the start of that event to its own
FROM _events
JOIN kind USING (trace, kind_id)
LEFT JOIN correlation USING (trace, event_id)
LEFT JOIN _gpu_launches_in('kind') USING (trace, correlation_id)
