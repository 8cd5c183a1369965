-- One row for each device that a run's named devices describe, in the units of device_info. Several
-- may describe one, such as GPU:0 of two tasks: a fact on which they differ is NULL.
SELECT
    run,
    device,
    _agreed(vendor) AS vendor,
    _agreed(model) AS model,
    _agreed(environment['architecture']) AS architecture,
    _agreed(num_cores) AS core_count,
    _agreed(try(frequency * 1000000)) AS clock_hz,
    _agreed(memory_size) AS memory_bytes,
    _agreed(bandwidth) * 1e3 AS bandwidth
FROM named_devices
GROUP BY run, device
