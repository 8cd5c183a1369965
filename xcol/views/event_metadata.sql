-- One row for each entry of a plane's dictionary of events.
SELECT
    trace,
    run,
    host,
    plane_index,   -- its plane
    metadata_id,   -- the entry's key, which events point at
    id,            -- as in the file, where it equals the key
    name,          -- on a TPU, an op's whole HLO text
    display_name,  -- empty if `name` serves
    metadata,      -- opaque bytes
    child_id,      -- keys of related entries
    stats          -- as in the file; the `stats` view resolves them for each event
FROM _event_metadata JOIN _traces USING (trace)
