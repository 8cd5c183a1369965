"""Runs a command: the one place where errors and warnings become lines and exit codes."""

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
    argv = (sys.argv[1:] if argv is None else argv) or ["--help"]
    parser = build_parser(next((word for word in argv if not word.startswith("-")), ""))
    arguments, extra = parser.parse_known_args(argv)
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
