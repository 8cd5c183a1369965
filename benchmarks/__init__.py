"""Whole-process benchmarks of xcol beside its peers: `pytest benchmarks`."""
