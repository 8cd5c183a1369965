-- The kinds of op in a table, each with its self time.
(kinds) AS TABLE
FROM query_table(kinds)
JOIN (
    SELECT trace, kind_id, sum(op_self_ps) AS self_ps
    FROM _events SEMI JOIN query_table(kinds) USING (trace, kind_id)
    GROUP BY ALL
) USING (trace, kind_id)
