-- The rows of a table within a range of places, each with its template. Only the templates in use
-- are joined, as there may be as many as there are events.
CREATE MACRO ${table}_in(first, stop) AS TABLE
WITH held AS NOT MATERIALIZED (FROM $table WHERE place >= first AND place < stop)
FROM held JOIN (FROM _templates WHERE kind IN (SELECT DISTINCT kind FROM held))
    USING (kind, position);
