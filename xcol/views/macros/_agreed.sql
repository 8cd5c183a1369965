-- An aggregate: the value that all rows that have one share, else NULL.
(value) AS if(min(value) = max(value), min(value), NULL)
