-- The events that start during the selected steps.
SELECT event.*, 1 AS weight
FROM _events AS event JOIN _counted_span USING (trace)
WHERE start_ps >= first_ps AND start_ps < last_ps
