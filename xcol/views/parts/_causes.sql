-- One row for each event that brought work onto a timeline without markers: where and when that
-- was asked for.
-- stored
WITH linked AS (
    FROM _kind_facts SEMI JOIN (FROM _step_methods WHERE method = 'marker') USING (trace)
    WHERE num_occurrences IS NULL
),
-- A thread pool's links (type 15) and those of `end:` events say what woke a thread. For queued
-- work that is the work before it, not its step.
consumer_kind AS (
    SELECT trace, kind_id, timeline, consumer_type AS type, consumer_at AS position
    FROM linked ANTI JOIN _markers USING (trace, timeline)
    WHERE consumer_at IS NOT NULL AND consumer_type <> 15
        AND NOT starts_with(coalesce(name, ''), 'end: ')
),
producer_kind AS (
    SELECT trace, kind_id, timeline, producer_type AS type, producer_at AS position
    FROM linked
    WHERE producer_at IS NOT NULL
        AND (trace, producer_type) IN (SELECT (trace, type) FROM consumer_kind)
),
-- An id may be used again: then the latest use counts. Clocks differ, so the first always does.
producer AS (
    SELECT
        trace, type, bits, timeline, start_ps,
        if(start_ps = min(start_ps) OVER (PARTITION BY trace, type, bits), -9223372036854775807,
            start_ps)
            AS since_ps
    FROM _numbered_events('producer_kind')
),
caused AS (
    SELECT
        trace, consumer.timeline, consumer.event_id, consumer.start_ps, consumer.end_ps,
        producer.timeline AS cause_timeline, producer.start_ps AS cause_ps
    FROM (SELECT *, start_ps AS since_ps FROM _numbered_events('consumer_kind')) AS consumer
    ASOF JOIN producer USING (trace, type, bits, since_ps)
    WHERE producer.timeline <> consumer.timeline
)
FROM caused
QUALIFY coalesce(end_ps > max(end_ps) OVER (
    PARTITION BY timeline ORDER BY start_ps, end_ps DESC, event_id, cause_ps
    ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING
), true)
