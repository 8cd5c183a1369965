"""One self-contained HTML page of findings and plots: a thin user of the answers."""
