"""The one error that callers catch, and the one warning."""

import os
import warnings
from collections.abc import Iterator
from contextlib import contextmanager


class XcolError(Exception):
    """Bad input or a bad query. Each line names a file, the cause and what to do."""


class XcolWarning(UserWarning):
    """An answer stands, but the capture behind it is incomplete."""


class TraceError(XcolError):
    """What is wrong with a trace, worded to follow its name, which the raiser does not know."""


def warn(message: str) -> None:
    warnings.warn(message, XcolWarning, stacklevel=4)


@contextmanager
def naming(name: str) -> Iterator[None]:
    """Turns a trace's faults and the system's into errors that start with `name`."""
    try:
        yield
    except TraceError as error:
        raise XcolError(f"{name} {error}") from None
    except MemoryError:
        raise XcolError(f"{name}: out of memory. Use fewer threads, or a larger machine.") from None
    except OSError as error:
        cause = os.strerror(error.errno) if error.errno else error
        raise XcolError(f"{name}: {cause}. {_advice(error)}") from None


def _advice(error: OSError) -> str:
    if isinstance(error, PermissionError):
        return "Access was refused: check your permissions or credentials."
    if isinstance(error, FileNotFoundError):
        return "Check the path."
    return "Check that the disk has room and can be reached, then run the command again."


def missing_extra(subject: str, extra: str) -> XcolError:
    return XcolError(
        f"{subject} needs the extra xcol[{extra}]. "
        f"In xcol's checkout, run: pip install '.[{extra}]'"
    )
