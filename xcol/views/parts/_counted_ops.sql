-- The ops that totals are taken over: all of them, unless steps are selected.
FROM _op_spans
