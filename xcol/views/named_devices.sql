-- One row for each attached TensorFlow NamedDevice, in its own units. What the file leaves out or
-- gives as 0 is NULL.
WITH named AS (
    SELECT *, regexp_extract(upper(name), '(?:^|[/:_])([CGT]PU):(\d+)$', ['type', 'index']) AS place
    FROM _attached_device
)
SELECT
    run,
    name,           -- such as /job:localhost/replica:0/task:0/device:GPU:0
    CASE
        WHEN place.type IN ('GPU', 'TPU') THEN concat('/device:', place.type, ':', place.index)
        WHEN place.type = 'CPU' OR upper(type) = 'CPU' THEN '/host:CPU'
    END AS device,  -- the name of the plane of that type and index
    type,           -- such as CPU or GPU
    vendor,         -- such as NVIDIA
    model,          -- such as V100
    frequency,      -- in MHz
    num_cores,      -- on a GPU, its multiprocessors
    map_from_entries(environment)
        AS environment,  -- further facts by name, such as architecture
    num_registers,  -- for each core
    l1_cache_size,  -- in bytes
    l2_cache_size,  -- in bytes
    l3_cache_size,  -- in bytes
    shared_memory_size_per_multiprocessor,  -- in bytes
    memory_size,    -- in bytes
    bandwidth,      -- of its memory, in KB/s
    file            -- the attached file
FROM named
