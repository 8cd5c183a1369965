-- The events that totals are taken over: all of them, unless steps are selected. A row stands for
-- `weight` events, as those that come straight from the decoder are merged.
SELECT *, 1 AS weight FROM _events
