-- A busy share in words; NULL without a time.
(busy_ps, span_ps) AS format('busy {:.1f}% of the time', busy_ps / greatest(span_ps, 1) * 100)
