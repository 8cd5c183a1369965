-- One row for each stat of a plane, such as a device's clock rate.
WITH held AS (
    SELECT trace, plane_index, unnest(range(len(stats))) AS position, unnest(stats) AS stat
    FROM _planes
)
SELECT
    trace,
    run,
    host,
    plane_index,   -- its plane
    position,      -- its place among the plane's stats, from 0
    metadata_id,   -- its key in `stat_metadata`
    name,          -- NULL if that key is missing
    value_type,    -- as on the wire: int64, uint64, double, str, bytes, ref, compressed_str or NULL
    int_value,     -- an integer, if it fits a BIGINT
    uint_value,    -- an integer, if it fits a UBIGINT
    double_value,  -- a floating-point number
    str_value,     -- text, with references resolved and gzip expanded
    bytes_value,   -- bytes, or the gzip of compressed text
    ref_value      -- the key in `stat_metadata` that a reference points at
FROM _resolved('held') JOIN _traces USING (trace)
