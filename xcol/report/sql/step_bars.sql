-- One row for each group of neighbouring steps: the longest of them.
WITH placed AS (
    SELECT
        *,
        ceil(count(*) OVER (PARTITION BY run) / {bars})::BIGINT AS group_size,
        (row_number() OVER (PARTITION BY run ORDER BY step) - 1) // group_size AS bar
    FROM _steps_answer
)
SELECT *, min(step) OVER (PARTITION BY run, bar) AS first_step
FROM placed
QUALIFY row_number() OVER (PARTITION BY run, bar ORDER BY duration_ps DESC, step) = 1
