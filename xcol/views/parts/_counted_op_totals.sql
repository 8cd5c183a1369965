-- _op_totals, unless steps are selected.
FROM _op_totals
