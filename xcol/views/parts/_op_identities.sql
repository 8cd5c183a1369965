-- One row for each kind of op: what its trace calls it. Each platform's ways are here.
WITH kind AS (
    SELECT
        *,
        CASE
            WHEN plane LIKE '/device:TPU:%' THEN 'TPU'
            WHEN plane LIKE '/device:GPU:%' THEN 'GPU'
            ELSE 'CPU'
        END AS device_type,
        -- A CUDA graph's kernels all carry its name, which says nothing of any of them.
        device_type = 'GPU' AND coalesce(hlo_op SIMILAR TO '(.*::)?command_buffer[_.0-9]*', false)
            AS is_unattributed,
        -- As path:type. JAX on a GPU says only `XlaModule:` there, and may have a path in `name`.
        CASE
            WHEN tf_op <> 'XlaModule:' THEN tf_op
            WHEN device_type = 'CPU' AND hlo_op IS NULL THEN name
        END AS typed_path
    FROM _kind_facts
    WHERE is_op
),
-- A host event that names a GPU's op is its launch, with or without a correlation id.
launch AS (
    SELECT on_host.trace, on_host.kind_id
    FROM (FROM kind WHERE device_type = 'CPU') AS on_host
    SEMI JOIN (FROM kind WHERE device_type = 'GPU') AS on_gpu
        ON on_host.trace = on_gpu.trace
        AND on_host.hlo_op = on_gpu.hlo_op
        AND coalesce(on_host.program_id = on_gpu.program_id, true)
)
SELECT
    trace,
    kind_id,
    plane AS device,
    device_type,
    timeline,
    origin_ns,
    num_occurrences,
    is_unattributed,
    program_id,
    hlo_module,
    CASE
        WHEN device_type = 'TPU'
            THEN coalesce(nullif(display_name, ''), regexp_replace(name, '(?s)^%(\S+) = .*', '\1'))
        WHEN NOT is_unattributed THEN string_split(hlo_op, '::')[-1]
    END AS instruction,
    CASE
        WHEN is_unattributed THEN NULL
        WHEN typed_path LIKE 'Iterator:%' THEN typed_path
        ELSE nullif(regexp_replace(typed_path, ':[^:/]*$', ''), '')
    END AS framework_op,
    if(device_type = 'GPU' AND NOT is_unattributed, op_path, NULL) AS rough_path,
    coalesce(
        hlo_category,
        if(typed_path LIKE 'Iterator:%', 'Dataset', NULL),
        if(hlo_op IS NULL, nullif(regexp_extract(typed_path, ':([^:/]+)$', 1), ''), NULL)
    ) AS category,
    if(device_type = 'GPU', name, NULL) AS kernel,
    name AS event_name,
    coalesce(regexp_replace(shape_with_layout, '\{[^{}]*\}', '', 'g'),
        if(hlo_op IS NULL, shape, NULL)) AS shape,
    source,
    flops,
    bytes_accessed,
    memory_access_breakdown,
    kernel_details,
    correlation_at,
    run_at,
    group_at
FROM kind ANTI JOIN launch USING (trace, kind_id)
