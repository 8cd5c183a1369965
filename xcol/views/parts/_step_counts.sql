-- One row for each trace that has steps: how many are counted.
SELECT trace, count(*) AS steps FROM steps WHERE _is_selected(step) GROUP BY ALL
