-- One row for each HLO program: where it is stored, and its id. Riegeli records may repeat one.
-- stored
WITH entry AS (
    FROM _event_metadata SEMI JOIN _programs USING (trace, plane_index, metadata_id)
),
held AS (
    SELECT trace, plane_index, metadata_id AS entry_id, unnest(stats) AS stat FROM entry
),
stated AS (
    SELECT trace, plane_index, entry_id AS metadata_id,
        coalesce(uint_value, as_unsigned(int_value)) AS id
    FROM _resolved('held')
    WHERE name = 'program_id'
)
SELECT DISTINCT ON (trace, program_id)
    trace,
    plane_index,
    metadata_id,
    coalesce(
        stated.id, try_cast(regexp_extract(name, '\((\d+)\)$', 1) AS UBIGINT),
        as_unsigned(metadata_id)
    ) AS program_id
FROM entry LEFT JOIN stated USING (trace, plane_index, metadata_id)
ORDER BY trace, program_id, plane_index, metadata_id
