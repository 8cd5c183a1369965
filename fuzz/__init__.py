"""Coverage-guided fuzzing of the decoder and the Riegeli reader. See docs/fuzzing.md."""
