-- One row for each run of an XLA program on the CPU: when the host asked for it. No id links the
-- two, so they are paired in order, and only if each dispatch has a run that follows it.
WITH dispatch AS (
    SELECT
        trace, timeline, start_ps,
        row_number() OVER (PARTITION BY trace ORDER BY start_ps) AS place,
        count(*) OVER (PARTITION BY trace) AS total
    FROM _events
    JOIN (FROM _kind_facts WHERE name LIKE '%PjRtLoadedExecutable::ExecutePrepare')
        USING (trace, kind_id)
),
cpu_run AS (
    SELECT
        trace, link_program, bits, start_ps,
        row_number() OVER (PARTITION BY trace ORDER BY start_ps) AS place,
        count(*) OVER (PARTITION BY trace) AS total
    FROM _marked_launches
    WHERE link = 'run'
)
SELECT trace, 'run' AS link, link_program, bits, dispatch.timeline, dispatch.start_ps AS launch_ps
FROM cpu_run JOIN dispatch USING (trace, place, total)
QUALIFY bool_and(dispatch.start_ps <= cpu_run.start_ps) OVER (PARTITION BY trace)
