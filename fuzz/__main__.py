"""Usage: python -m fuzz decoder|riegeli [libFuzzer flags]. run.sh sets up its environment."""

import sys
from importlib import import_module
from pathlib import Path

import atheris

name, *flags = sys.argv[1:]
# These only compare, so their branches would steer the search away from xcol's.
import_module("tests.oracle")
with atheris.instrument_imports(include=["xcol"]):
    harness = import_module(f"fuzz.{name}")

corpus = Path(f"{name}-corpus")
corpus.mkdir(exist_ok=True)
for number, seed in enumerate(harness.seeds()):
    (corpus / f"seed-{number}").write_bytes(seed)
atheris.Setup([sys.argv[0], f"-max_len={harness.MAX_BYTES}", *flags, str(corpus)], harness.check)
atheris.Fuzz()
