-- One row for each event. Its parent is the event of its timeline that contains it and starts
-- last; of equal spans, the earlier in the file is the outer.
WITH kind AS (
    SELECT _kind_names.*, run, host FROM _kind_names JOIN _traces USING (trace)
)
SELECT
    trace,
    run,
    host,
    event_id::BIGINT AS event_id,  -- its position in the file, from 0
    plane_index,                   -- its plane's position in the file
    plane,                         -- its plane's name
    line_index,                    -- its line's position in the file
    line,                          -- its line's name
    line_id,                       -- as in the file
    metadata_id,                   -- as in the file
    name,                          -- NULL if `metadata_id` is missing from the dictionary
    display_name,                  -- as in the file: empty if `name` serves
    if(num_occurrences IS NULL, event.start_ps, NULL)
        AS start_ps,               -- from the trace's origin; NULL for an aggregate
    if(num_occurrences IS NULL, event.start_ps + duration_ps, NULL)
        AS end_ps,                 -- start plus duration
    duration_ps,                   -- for an aggregate, the sum over its occurrences
    duration_ps - child_ps
        AS self_ps,                -- the duration less the union of the direct children
    depth,                         -- how many ancestors it has
    (event_id - nullif(parent_distance, 0))::BIGINT
        AS parent_id,              -- the parent's `event_id`
    num_occurrences,               -- NULL unless it is an aggregate
    if(has_offset, event.start_ps - base_ps, NULL)
        AS offset_ps,              -- as in the file; NULL where that leaves it out
    if(num_occurrences IS NULL, _wall_ns(origin_ns, event.start_ps), NULL)
        AS wall_ns                 -- the start in epoch time; NULL if the trace has no wall clock
FROM _events AS event JOIN kind USING (trace, kind_id)
