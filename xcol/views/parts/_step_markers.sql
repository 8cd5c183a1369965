-- The markers that are steps. In a file with groups of its own, only a marker's number names one.
FROM _markers
WHERE trace IN (SELECT trace FROM _step_methods WHERE method = 'marker')
    OR (has_own_number AND group_id IS NOT NULL)
