-- One row for each entry of a plane's dictionary of stats. It holds names, and values that are
-- referred to.
SELECT
    trace,
    run,
    host,
    plane_index,  -- its plane
    metadata_id,  -- the entry's key, which stats point at
    id,           -- as in the file, where it equals the key
    name,         -- as in the file
    description   -- as in the file
FROM _stat_metadata JOIN _traces USING (trace)
