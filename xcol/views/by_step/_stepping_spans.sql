-- Every op of the selected steps recurs with them.
SELECT device_no, -9223372036854775808 AS first_ps, 9223372036854775807 AS stop_ps FROM _devices
