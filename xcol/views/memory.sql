-- One row for each allocation or release that an allocator reported.
SELECT
    trace,
    run,
    host,
    event_id::BIGINT AS event_id,  -- its row in `events`
    allocator,       -- its name, or on a TPU the core's number
    name = 'MemoryAllocation'
        AS is_allocation,  -- false for a release
    start_ps,        -- when it happened
    coalesce(bytes_reserved, 0) + bytes_allocated
        AS bytes_in_use,   -- reserved plus allocated, after it
    bytes_in_use + bytes_available
        AS capacity_bytes, -- that plus what was still free
    coalesce(allocation_bytes, requested_bytes)
        AS size_bytes,     -- of the block; NULL for a release on a TPU, which does not say
    as_unsigned(address)
        AS address,        -- of the block, which pairs a release with its allocation
    nullif(tf_op, '(null)')
        AS framework_op,   -- the op that asked for it
    data_type,       -- of the tensor
    shape            -- of the tensor
FROM _memory_events JOIN _kind_facts USING (trace, kind_id) JOIN _traces USING (trace)
