-- One row for each of a run's costliest scopes, with the time of the scopes inside it. No scope
-- ranks before its parent, so any number of leading rows is a whole tree.
WITH scope AS (
    SELECT run, string_split(name, '/')[:{depth}] AS parts, greatest(self_ps, 0) AS self_ps
    FROM {scopes}
    WHERE name IS NOT NULL
),
prefix AS (
    SELECT run, parts[:unnest(range(1, len(parts) + 1))] AS path, self_ps FROM scope
)
SELECT
    run,
    path,
    sum(self_ps)::BIGINT AS total_ps,
    count(*) OVER (PARTITION BY run) AS scopes,
    (sum(if(len(path) = 1, total_ps, 0)) OVER (PARTITION BY run))::BIGINT AS scoped_ps,
    row_number() OVER (PARTITION BY run ORDER BY total_ps DESC, len(path), path) AS place
FROM prefix
GROUP BY run, path
QUALIFY place <= {boxes}
