-- One row for each stat of an event, its own or from its metadata. A name may repeat.
WITH described AS NOT MATERIALIZED (
    SELECT _kind_stats.*, run, host FROM _kind_stats JOIN _traces USING (trace)
),
valued AS (
    SELECT event_id, described.*
    FROM _events JOIN described USING (trace, kind_id)
    WHERE NOT varies
    UNION ALL
    SELECT event_id, described.* REPLACE (
        if(value_type = 'int64' OR (value_type = 'uint64' AND bits >= 0), bits, NULL) AS int_value,
        if(value_type = 'uint64' OR (value_type = 'int64' AND bits >= 0), as_unsigned(bits), NULL)
            AS uint_value,
        if(value_type = 'double', bits::BIT::DOUBLE, NULL) AS double_value
    )
    FROM _numbers JOIN described USING (trace, kind_id, position)
    WHERE varies
)
SELECT
    trace,
    run,
    host,
    event_id::BIGINT AS event_id,  -- its event
    plane_index,   -- that event's plane
    origin,        -- `event` or `metadata`
    position,      -- its place among the stats of that origin, from 0
    metadata_id,   -- its key in `stat_metadata`
    name,          -- NULL if that key is missing
    value_type,    -- as on the wire: int64, uint64, double, str, bytes, ref, compressed_str or NULL
    int_value,     -- an integer, if it fits a BIGINT
    uint_value,    -- an integer, if it fits a UBIGINT
    double_value,  -- a floating-point number
    str_value,     -- text, with references resolved and gzip expanded
    bytes_value,   -- bytes, or the gzip of compressed text
    ref_value      -- the key in `stat_metadata` that a reference points at
FROM valued
