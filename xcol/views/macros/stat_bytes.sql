-- The `bytes_value` of an event's stat, or NULL.
(of_trace, of_event, stat_name) AS (
    SELECT _bytes FROM _stat_lookup
    WHERE _trace = of_trace AND _event = of_event AND _name = stat_name
)
