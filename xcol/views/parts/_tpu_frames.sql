-- One row for each run of a program on a TPU core, or for each event of its Steps line.
-- stored
WITH kind AS (
    SELECT trace, kind_id, plane AS device, timeline, name, method
    FROM _kind_facts JOIN _step_methods USING (trace)
    WHERE plane LIKE '/device:TPU:%' AND num_occurrences IS NULL AND CASE method
        WHEN 'steps_line' THEN line IN ('Steps', 'Sparse Core Steps')
        WHEN 'group_id' THEN false
        ELSE line IN ('XLA Modules', 'Sparse Core Modules')
    END
)
SELECT trace, event_id, device, timeline, name, method, start_ps, start_ps + duration_ps AS end_ps
FROM _events JOIN kind USING (trace, kind_id)
