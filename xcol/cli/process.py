"""The `xcol` program: `main`, in a process that is its own and so is tuned for a short life."""

import gc
import os
import sys
from types import ModuleType

from xcol.cli.main import main


def run() -> None:
    gc.disable()
    # Threads that hold the GIL only in passing must not wait the default 5 ms for it.
    sys.setswitchinterval(2e-4)
    if not any(argument.startswith("--sch") for argument in sys.argv):
        _skip_needless_imports()
    sys.stdout.reconfigure(encoding="utf-8", errors="replace")  # type: ignore[union-attr]
    status = main()
    if "fsspec" in sys.modules or "distributed" in sys.modules:
        sys.exit(status)
    # Taking DuckDB and Arrow apart would add a tenth to a short command. Only finalizers matter.
    import atexit

    atexit._run_exitfuncs()
    sys.stderr.flush()
    os._exit(status)


def _skip_needless_imports() -> None:
    # pyarrow and DuckDB import these if they can, which takes longer than most commands.
    sys.modules.update(numpy=None, pandas=None, cloudpickle=None)  # type: ignore[call-overload]
    # A quarter of DuckDB's import goes on looking up its own version, which nothing here reads.
    sys.modules["duckdb._version"] = unread = ModuleType("duckdb._version")
    unread.__getattr__ = lambda name: "unread"  # type: ignore[method-assign]
