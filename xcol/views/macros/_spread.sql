-- The standard deviation, estimated from the median deviation so that outliers do not count.
(value) AS 1.4826 * mad(value::DOUBLE)
