-- Whether answers show a device. A selection of devices replaces this.
(device, by_default) AS by_default
