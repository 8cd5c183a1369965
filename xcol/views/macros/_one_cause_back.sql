-- Moves each row of a table from its timeline and moment to those of what caused it, if anything
-- did.
(source) AS TABLE
SELECT work.* REPLACE (
    if(at_ps <= cause.end_ps, cause_timeline, work.timeline) AS timeline,
    if(at_ps <= cause.end_ps, cause_ps, at_ps) AS at_ps
)
FROM query_table(source) AS work
ASOF LEFT JOIN _causes AS cause ON work.timeline = cause.timeline AND at_ps >= cause.start_ps
