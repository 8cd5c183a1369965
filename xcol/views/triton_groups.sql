-- One row for each instance group of an attached Triton model; a model without groups has one row.
-- What the file leaves out is NULL, unless a default is named here.
SELECT
    run,
    coalesce(model_name, regexp_extract(file, '([^/]*)/(configs/)?[^/]*$', 1))
        AS model,           -- the model's name, by default that of its folder
    model_name,             -- that name as the file gives it
    platform,               -- the model's platform
    backend,                -- the model's backend
    max_batch_size,         -- the model's largest batch
    group_index,            -- the group's place in the model, from 0
    coalesce(name, model || '_' || group_index)
        AS instance_group,  -- the group's name, by default <model>_<group_index>
    name AS group_name,     -- that name as the file gives it
    kind,                   -- KIND_GPU, KIND_CPU, KIND_MODEL or KIND_AUTO
    gpus,                   -- its GPUs; for a GPU group, empty means all
    count AS instance_count,  -- its instances, on each of its GPUs
    coalesce(nullif(count, 0), CASE
        WHEN platform = 'ensemble' THEN NULL
        WHEN kind = 'KIND_CPU'
            AND regexp_matches(coalesce(backend, platform), '^(onnxruntime|tensorflow)') THEN 2
        ELSE 1
    END) AS effective_instance_count,  -- by default 1; 2 on a CPU with ONNX Runtime or TensorFlow
    priority,               -- 2 gets half the turns of 1
    coalesce(nullif(priority, 0), 1)
        AS effective_priority,  -- by default 1
    resources,              -- what it asks of the rate limiter
    file                    -- the attached file
FROM _attached_triton
