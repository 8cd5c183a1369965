-- One row for each instruction of the HLO programs in /host:metadata, fused ones included.
WITH frame AS (
    SELECT
        trace,
        program_id,
        unnest(range(1, len(frames) + 1)) AS stack_frame_id,
        unnest(list_transform(frames, lambda frame:
            files[places[frame.file_location_id].file_name_id]
            || ':' || places[frame.file_location_id].line
        )) AS source
    FROM (
        SELECT
            trace,
            program_id,
            hlo_module.stack_frame_index.stack_frames AS frames,
            hlo_module.stack_frame_index.file_locations AS places,
            hlo_module.stack_frame_index.file_names AS files
        FROM _program_modules
    )
),
instruction AS (
    SELECT
        trace, program_id, module, part.name AS computation, part.id AS computation_id,
        unnest(range(len(part.instructions))) AS position, unnest(part.instructions) AS it
    FROM (
        SELECT trace, program_id, hlo_module.name AS module, unnest(hlo_module.computations) AS part
        FROM _program_modules
    )
)
SELECT
    trace,
    run,
    host,
    program_id,       -- its program
    module,           -- the program's name, which others may share
    computation,      -- the computation that holds it
    computation_id,   -- that computation's id
    position,         -- its place there, from 0
    it.name AS name,  -- unique within the program
    it.opcode AS opcode,  -- such as dot or fusion
    if(it.opcode = 'fusion', trim(lower(it.fusion_kind[2:]) || ' fusion'), it.opcode)
        AS category,  -- the opcode, or the kind of fusion
    if(
        it.shape.element_type = 13,
        '(' || array_to_string(
            list_transform(it.shape.tuple_shapes, lambda element: _shape_text(element)), ', '
        ) || ')',
        _shape_text(it.shape)
    ) AS shape,       -- of its result, without layout
    nullif(it.metadata.op_name, '')
        AS framework_op,  -- the path of the JAX or TensorFlow op that it came from
    coalesce(nullif(it.metadata.source_file, '') || ':' || it.metadata.source_line, frame.source)
        AS source,    -- the innermost frame, as file:line
    nullif(it.custom_call_target, '')
        AS custom_call_target,  -- the library function that a custom-call runs
    it.called_computation_ids
        AS called_computation_ids  -- such as a fusion's body
FROM (SELECT *, it.metadata.stack_frame_id AS stack_frame_id FROM instruction)
JOIN _traces USING (trace)
LEFT JOIN frame USING (trace, program_id, stack_frame_id)
