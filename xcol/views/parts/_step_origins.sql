-- One row for each trace: how its steps are known, in the words of `inferred_from`.
SELECT
    trace,
    CASE method
        WHEN 'module' THEN 'runs of the module with the most time'
        WHEN 'steps_line' THEN 'the Steps line'
        WHEN 'group_id'
            THEN if(trace IN (SELECT trace FROM _markers WHERE group_id IS NOT NULL), NULL,
                'group_id')
    END AS inferred_from
FROM _step_methods
