-- The events of the kinds in a table, each with the number that it has at the kind's `position`.
(kinds) AS TABLE
SELECT kind.*, event_id, start_ps, start_ps + duration_ps AS end_ps, bits
FROM _events AS event
JOIN query_table(kinds) AS kind USING (trace, kind_id)
JOIN (
    SELECT trace, event_id, bits
    FROM _numbers SEMI JOIN query_table(kinds) USING (trace, kind_id, position)
) USING (trace, event_id)
