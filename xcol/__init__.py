"""xcol turns XPlane profiler traces into Parquet, and answers questions on them with DuckDB."""

from importlib import import_module

from xcol.errors import XcolError, XcolWarning

__version__ = "0.1.0"
__all__ = ["Dataset", "XcolError", "XcolWarning", "convert", "open", "read_batches", "top"]

TYPE_CHECKING = False  # typing's own would cost `xcol --help` its import
if TYPE_CHECKING:
    from xcol.api import convert, top
    from xcol.api import open_dataset as open
    from xcol.batches import read_batches
    from xcol.dataset import Dataset

# Imported on first use: DuckDB and pyarrow each take longer to load than a small job takes to run.
_HOMES = {
    "Dataset": ("xcol.dataset", "Dataset"),
    "convert": ("xcol.api", "convert"),
    "open": ("xcol.api", "open_dataset"),
    "read_batches": ("xcol.batches", "read_batches"),
    "top": ("xcol.api", "top"),
}


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module 'xcol' has no attribute {name!r}")
    module, attribute = _HOMES[name]
    return getattr(import_module(module), attribute)


def __dir__() -> list[str]:
    return __all__
