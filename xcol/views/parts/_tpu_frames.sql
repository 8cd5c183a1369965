-- One row for each run of a program on a TPU core, or for each event of its Steps line.
WITH kind AS (
    SELECT trace, kind_id, device_no, timeline, hash(trace, name) AS program, method
    FROM (SELECT *, plane AS device FROM _kind_facts)
    JOIN _devices USING (trace, device)
    JOIN _step_methods USING (trace)
    WHERE plane LIKE '/device:TPU:%' AND num_occurrences IS NULL AND CASE method
        WHEN 'steps_line' THEN line IN ('Steps', 'Sparse Core Steps')
        WHEN 'group_id' THEN false
        ELSE line IN ('XLA Modules', 'Sparse Core Modules')
    END
)
SELECT kind.*, event_id, start_ps, start_ps + duration_ps AS end_ps
FROM _events JOIN kind USING (trace, kind_id)
