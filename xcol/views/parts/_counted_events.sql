-- The events that totals are taken over: all of them, unless steps are selected.
FROM _events
