-- One row for each thing that an attached file asks for, beside what the run's traces show of its
-- use. A figure for one machine or task is set against the trace that uses the most, so it holds
-- when only some hosts were traced.
WITH gpus_of_trace AS (
    SELECT run, count(*) AS gpus, sum(busy_ps) AS busy_ps, sum(span_ps) AS span_ps
    FROM device_time
    WHERE device LIKE '/device:GPU:%'
    GROUP BY run, trace
),
gpu_use AS (
    SELECT run, max(gpus) AS gpus, _busy_text(sum(busy_ps), sum(span_ps)) AS busy
    FROM gpus_of_trace
    GROUP BY run
),
host_use AS (
    SELECT run, count(*) AS traces, max(threads) AS threads
    FROM _traces LEFT JOIN _host_threads USING (trace)
    GROUP BY run
),
job AS (
    FROM batch_resources JOIN host_use USING (run) LEFT JOIN gpu_use USING (run)
),
-- A group that lists no GPU has them all.
model AS (
    SELECT
        run, file, model,
        if(bool_or(gpus = []), NULL, list_sort(list_distinct(flatten(list(gpus))))) AS listed
    FROM triton_groups
    WHERE kind IS DISTINCT FROM 'KIND_CPU' AND platform IS DISTINCT FROM 'ensemble'
    GROUP BY ALL
),
model_use AS (
    SELECT
        model.run, file, model, listed, count(DISTINCT device) AS gpus,
        _busy_text(sum(busy_ps), sum(span_ps)) AS busy
    FROM model
    LEFT JOIN device_time AS worked ON worked.run = model.run AND device LIKE '/device:GPU:%'
        AND (listed IS NULL OR list_contains(listed, try_cast(device[13:] AS INTEGER)))
    GROUP BY model.run, file, model, listed
),
-- A device is known to be unused only if the capture saw others of its type at work.
named_use AS (
    SELECT
        run, file, name, _busy_text(sum(busy_ps), sum(span_ps)) AS busy,
        (run, device[:11]) IN (SELECT (run, device[:11]) FROM device_time) AS is_watched
    FROM named_devices LEFT JOIN device_time USING (run, device)
    GROUP BY run, file, name, device
),
compared (run, file, place, resource, asked, used, detail) AS (
    SELECT
        run, file, 1, 'GPUs per machine', effective_accelerator_count::DOUBLE, gpus::DOUBLE,
        concat_ws(
            '; ',
            coalesce(accelerator_type, machine_type),
            if(effective_accelerator_count IS NULL, 'the job does not say how many', NULL),
            coalesce('those that ran ops were ' || busy, 'the traces hold no GPU op')
        )
    FROM job
    WHERE coalesce(effective_accelerator_count, gpus) IS NOT NULL
    UNION ALL
    SELECT
        run, file, 2, 'cores per task', effective_cpu_milli / 1000, threads,
        if(cpu_milli IS NULL, 'asked by default; ', '') || if(
            threads IS NULL,
            'the traces hold no host op',
            'used is the mean number of threads in a host op, as a trace has no CPU load'
        )
    FROM job
    UNION ALL
    SELECT
        run, file, 3, 'memory MiB per task', effective_memory_mib, NULL,
        if(memory_mib IS NULL, 'asked by default; ', '')
            || 'a trace does not record the memory of its process'
    FROM job
    UNION ALL
    SELECT
        run, file, 4, 'tasks at once', effective_parallelism, traces,
        if(parallelism IS NULL, 'asked by default; ', '') || 'used is the number of traces'
    FROM job
    UNION ALL
    SELECT
        run, file, 5, 'GPUs of model ' || model, len(listed),
        if(gpu_use.gpus IS NULL, NULL, model_use.gpus),
        concat_ws(
            '; ',
            coalesce('asked for GPU ' || array_to_string(listed, ', '), 'asked for all by default'),
            coalesce(
                'those that ran ops were ' || model_use.busy,
                if(gpu_use.gpus IS NULL, 'the traces hold no GPU op', 'none of them ran an op')
            )
        )
    FROM model_use LEFT JOIN gpu_use USING (run)
    UNION ALL
    SELECT
        run, file, 6, concat(name, ' of model ', model), max(count), NULL,
        if("global", 'global', 'per device') || '; a rate-limiter label, which nothing measures'
    FROM triton_resources
    GROUP BY run, file, model, name, "global"
    UNION ALL
    SELECT
        run, file, 7, concat_ws(' ', 'device', name), 1,
        CASE WHEN busy IS NOT NULL THEN 1 WHEN is_watched THEN 0 END,
        coalesce(busy, if(is_watched, 'it ran no op', 'the traces give no busy time for it'))
    FROM named_use
)
SELECT
    run,
    resource,  -- what was asked for, such as GPUs per machine
    asked,     -- how much; NULL if the file does not say
    used,      -- how much the traces show in use; NULL if they cannot tell
    detail,    -- how busy it was, which default applies, or why a figure is NULL
    file       -- the attached file
FROM compared
ORDER BY run, file, place, resource
