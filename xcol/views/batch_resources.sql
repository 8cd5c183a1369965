-- One row for each task group of an attached Cloud Batch job. What the file leaves out or gives as
-- 0 is NULL; the `effective_` columns add the service's defaults.
WITH job AS (
    SELECT
        *,
        coalesce(task_environment_count, task_count, 1) AS tasks,
        try_cast(list_sum([each.count FOR each IN accelerators]) AS BIGINT) AS listed_gpus,
        -- These machines come with their GPUs, which a job need not list.
        CASE
            WHEN machine_type SIMILAR TO 'a\d\w*-\w+gpu-\d{1,2}g(-.*)?'
                THEN regexp_extract(machine_type, 'gpu-(\d+)g', 1)::BIGINT
            WHEN machine_type SIMILAR TO 'g2-standard-(4|8|12|16|32)' THEN 1
            WHEN machine_type SIMILAR TO 'g2-standard-(24|48|96)'
                THEN machine_type[-2:]::BIGINT // 12
        END AS built_in_gpus
    FROM _attached_batch
)
SELECT
    run,
    job,                  -- the job's name; a file written for submission has none
    cpu_milli,            -- for each task; 1000 is one vCPU
    memory_mib,           -- for each task
    gpu_count,            -- for each task; the service ignores it
    boot_disk_mib,        -- extra boot disk for each task
    task_count,           -- how many tasks
    parallelism,          -- how many of them run at once
    task_count_per_node,  -- how many of them share a machine
    machine_type,         -- such as n1-standard-64
    provisioning_model,   -- such as STANDARD or SPOT
    instance_template,    -- the template that stands in for a machine type
    has_flexibility_policy,  -- whether the service picks among machines, which are then NULL
    accelerators,         -- the type and count of each that the job lists, for each machine
    nullif(array_to_string([each.type FOR each IN accelerators], ', '), '')
        AS accelerator_type,   -- their types, such as nvidia-tesla-v100
    listed_gpus
        AS accelerator_count,  -- the sum of their counts
    coalesce(cpu_milli, 2000)
        AS effective_cpu_milli,    -- by default 2000
    coalesce(memory_mib, 2000)
        AS effective_memory_mib,   -- by default 2000
    tasks
        AS effective_task_count,   -- the number of task environments, else task_count, else 1
    least(parallelism, tasks)
        AS effective_parallelism,  -- by default all tasks, though the service may run fewer
    coalesce(listed_gpus, built_in_gpus)
        AS effective_accelerator_count,  -- by default the GPUs built into an A-series or G2 machine
    state,                -- such as QUEUED or SUCCEEDED
    try(run_duration_ns * 1000)
        AS run_duration_ps,  -- how long the job ran
    file                  -- the attached file
FROM job
