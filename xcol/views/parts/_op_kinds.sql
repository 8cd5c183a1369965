-- One row for each kind of op, with what the HLO adds to its stats.
-- stored
WITH identity AS MATERIALIZED (FROM _op_identities),
instruction AS MATERIALIZED (
    SELECT
        trace, program_id, module, computation_id, position, name, category, shape, framework_op,
        source, if(opcode = 'fusion', called_computation_ids[1], NULL) AS body_id
    FROM hlo_instructions
),
-- A fusion that names no framework op stands for the last of its instructions that does.
body AS (
    SELECT
        trace, program_id, computation_id AS body_id,
        arg_max(framework_op, position) AS framework_op, arg_max_null(source, position) AS source
    FROM instruction
    WHERE contains(framework_op, '/')
    GROUP BY ALL
),
hlo AS (
    SELECT DISTINCT ON (trace, program_id, name)
        trace, program_id, name AS instruction, module, category, shape,
        coalesce(instruction.framework_op, body.framework_op) AS framework_op,
        if(instruction.framework_op IS NULL, coalesce(body.source, instruction.source),
            instruction.source) AS source
    FROM instruction LEFT JOIN body USING (trace, program_id, body_id)
    WHERE (trace, program_id, name) IN (SELECT (trace, program_id, identity.instruction)
        FROM identity)
    ORDER BY trace, program_id, name, computation_id DESC
),
-- On a TPU, a program is named by the events that run it.
tpu_module AS (
    SELECT
        trace,
        try_cast(regexp_extract(name, '\((\d+)\)$', 1) AS UBIGINT) AS program_id,
        min(regexp_replace(name, '\(\d+\)$', '')) AS module
    FROM _kind_facts
    WHERE line IN ('XLA Modules', 'Sparse Core Modules')
    GROUP BY ALL
),
described AS (
    SELECT
        op.* EXCLUDE (hlo_module, instruction, event_name, rough_path) REPLACE (
            coalesce(op.category, hlo.category) AS category,
            coalesce(op.shape, hlo.shape) AS shape,
            coalesce(op.framework_op, hlo.framework_op, rough_path) AS framework_op,
            coalesce(op.source, hlo.source) AS source
        ),
        coalesce(hlo_module, hlo.module, tpu_module.module) AS module,
        coalesce(op.instruction, op.framework_op, event_name) AS op
    FROM identity AS op
    LEFT JOIN hlo USING (trace, program_id, instruction)
    LEFT JOIN tpu_module USING (trace, program_id)
)
SELECT
    *,
    _scope_of(framework_op) AS scope,
    regexp_matches(framework_op, '\btranspose\(|(^|/)(gradient_tape|gradients(_\d+)?)/')
        AS is_backward,
    -- An instruction is named after its opcode by default, which serves where nothing else tells.
    regexp_replace(lower(replace(
        if(category IS NULL OR category LIKE 'async-%' OR op LIKE 'async-%', op, category), '_', '-'
    )), '([.-]\d+|\.clone|\.remat\d*)+$', '') AS opcode,
    coalesce(_is_collective(opcode, category IS NOT NULL, kernel), false) AS is_collective,
    coalesce(regexp_matches(opcode, '-done$|^(in|out)feed$') OR category = 'async-done', false)
        AS is_wait,
    hash(program_id, module) AS program_key
FROM described JOIN _devices USING (trace, device)
