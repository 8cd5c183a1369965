"""Slices of traces, written for the timeline viewers."""
