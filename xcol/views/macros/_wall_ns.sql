-- Epoch time, rounded down.
(origin_ns, start_ps) AS origin_ns + (start_ps - (start_ps % 1000 + 1000) % 1000) // 1000
