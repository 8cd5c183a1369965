"""The entry point, and the one place where errors and warnings become lines and exit codes."""

import os
import sys
import warnings

from xcol.cli.arguments import build_parser
from xcol.errors import XcolError, XcolWarning

INTERRUPTED = 130


def tell(kind: str, message: object) -> None:
    from xcol.display.values import printable

    for line in str(message).split("\n"):
        print(f"{kind}: {printable(line)}", file=sys.stderr)


def main(argv: list[str] | None = None) -> int:
    parser = build_parser()
    argv = sys.argv[1:] if argv is None else argv
    arguments, extra = parser.parse_known_args(argv or ["--help"])
    # Before Python 3.12.7, argparse loses an optional positional that follows an option.
    if (
        arguments.command == "sql"
        and arguments.query is None
        and len(extra) == 1
        and not extra[0].startswith("--")
    ):
        arguments.query = extra.pop()
    if extra:
        parser.error(f"unrecognized arguments: {' '.join(extra)}")
    from xcol.cli import commands

    with warnings.catch_warnings():
        warnings.simplefilter("default", XcolWarning)
        warnings.showwarning = lambda message, *place, **more: tell("warning", message)
        status = 0
        try:
            status = getattr(commands, arguments.command)(arguments) or 0
            sys.stdout.flush()
        except BrokenPipeError:  # such as `| head`
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        except (XcolError, OSError, UnicodeError) as error:
            tell("error", error)
            return 1
        except MemoryError:
            tell("error", "out of memory. Use fewer --threads, or a machine with more memory.")
            return 1
        except KeyboardInterrupt:
            tell("error", "interrupted. Nothing is half written: run the command again to go on.")
            return INTERRUPTED
    return status


def run() -> None:
    """`main`, in a process that is xcol's alone and so can be tuned for a short life."""
    import gc

    gc.disable()
    # Threads that hold the GIL only in passing must not wait the default 5 ms for it.
    sys.setswitchinterval(2e-4)
    if not any(argument.startswith("--sch") for argument in sys.argv):
        # pyarrow and DuckDB import these if they can, which takes longer than most commands.
        sys.modules.update(numpy=None, pandas=None, cloudpickle=None)  # type: ignore[call-overload]
    sys.stdout.reconfigure(encoding="utf-8", errors="replace")  # type: ignore[union-attr]
    status = main()
    if "fsspec" in sys.modules or "distributed" in sys.modules:
        sys.exit(status)
    # Taking DuckDB and Arrow apart would add a tenth to a short command. Only finalizers matter.
    import atexit

    atexit._run_exitfuncs()
    sys.stderr.flush()
    os._exit(status)
