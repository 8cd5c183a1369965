-- One row for each trace: the time that answers cover. All of it, unless steps are selected.
SELECT trace, -9223372036854775808 AS first_ps, 9223372036854775807 AS last_ps FROM _traces
