-- A table with a `stat` column, with that stat's name and value in place of it.
(source) AS TABLE
SELECT
    held.* EXCLUDE (stat),
    stat.metadata_id AS metadata_id,
    named.name,
    CASE
        WHEN stat.int64_value IS NOT NULL THEN 'int64'
        WHEN stat.uint64_value IS NOT NULL THEN 'uint64'
        WHEN stat.double_value IS NOT NULL THEN 'double'
        WHEN stat.ref_value IS NOT NULL THEN 'ref'
        WHEN stat.compressed_str_value IS NOT NULL THEN 'compressed_str'
        WHEN stat.str_value IS NOT NULL THEN 'str'
        WHEN stat.bytes_value IS NOT NULL THEN 'bytes'
    END AS value_type,
    coalesce(stat.int64_value, try_cast(stat.uint64_value AS BIGINT)) AS int_value,
    coalesce(stat.uint64_value, try_cast(stat.int64_value AS UBIGINT)) AS uint_value,
    stat.double_value AS double_value,
    coalesce(stat.str_value, referred.name) AS str_value,
    coalesce(stat.bytes_value, stat.compressed_str_value) AS bytes_value,
    stat.ref_value AS ref_value
FROM query_table(source) AS held
LEFT JOIN _stat_metadata AS named
    ON named.trace = held.trace
    AND named.plane_index = held.plane_index
    AND named.metadata_id = stat.metadata_id
LEFT JOIN _stat_metadata AS referred
    ON referred.trace = held.trace
    AND referred.plane_index = held.plane_index
    AND referred.metadata_id = stat.ref_value::BIT::BIGINT
