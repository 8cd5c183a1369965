-- One row for each rate-limiter resource of an attached Triton model. A resource is a label with no
-- unit, which nothing measures. What the file leaves out is NULL, unless a default is named here.
WITH listed AS (
    SELECT *, unnest(resources, max_depth := 2), generate_subscripts(resources, 1) AS position
    FROM triton_groups
)
SELECT
    run,
    name,            -- the resource's label
    "global",        -- whether all devices share one pool of it; false unless the file says so
    count,           -- how much of it one instance holds while it runs
    max(count) OVER (PARTITION BY run, name, "global")
        AS pool_count,  -- the default size of its pool: the largest count in the run's models
    model,           -- the model's name, by default that of its folder
    model_name,      -- that name as the file gives it
    platform,        -- the model's platform
    backend,         -- the model's backend
    max_batch_size,  -- the model's largest batch
    group_index,     -- its instance group's place in the model, from 0
    instance_group,  -- that group's name, by default <model>_<group_index>
    group_name,      -- that name as the file gives it
    kind,            -- the group's KIND_GPU, KIND_CPU, KIND_MODEL or KIND_AUTO
    gpus,            -- the group's GPUs; for a GPU group, empty means all
    instance_count,  -- the group's instances, on each of its GPUs
    effective_instance_count,  -- that, by default 1, or 2 on a CPU with ONNX Runtime or TensorFlow
    priority,        -- the group's priority: 2 gets half the turns of 1
    effective_priority,  -- that, by default 1
    file             -- the attached file
FROM listed
ORDER BY run, file, model, group_index, position
