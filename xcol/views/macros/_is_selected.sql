-- Whether answers count a step. A selection of steps replaces this.
(step) AS true
