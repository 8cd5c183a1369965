"""The interactive prompt of `xcol sql`."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from xcol.cli.main import tell
from xcol.display.terminal import print_table, say
from xcol.errors import XcolError
from xcol.store.cache import cache_folder
from xcol.views import library
from xcol.views.catalog import Catalog

HELP = "End a query with ;   .views lists the views, .columns VIEW describes one, .quit leaves."
HISTORY_LINES = 1000


def prompt(catalog: Catalog, run: Callable[[str], None]) -> None:
    say(f"Views: {', '.join(library.public_views())}")
    say(HELP, "dim")
    query = ""
    with _line_editing():
        while True:
            try:
                line = input("   ...> " if query else "xcol> ")
                if not query and line.strip().rstrip(";") in (".quit", ".exit", "quit", "exit"):
                    return
                if not query and line.strip().startswith("."):
                    _describe(catalog, *line.replace(";", " ").split()[:2])
                elif (query := f"{query}\n{line}".strip()).endswith(";"):
                    complete, query = query, ""
                    run(complete)
            except XcolError as error:
                tell("error", error)
            except KeyboardInterrupt:
                query = ""
                print()
            except EOFError:
                print()
                return


def _describe(catalog: Catalog, command: str, name: str = "") -> None:
    views = library.public_views()
    if command in (".views", ".tables"):
        for view, definition in views.items():
            say(f"{view}: {definition.description}", "bold")
            say(f"  {', '.join(definition.columns)}")
    elif command in (".columns", ".schema") and name in views:
        relation = catalog.sql(f"FROM {name}")
        meanings = views[name].columns
        rows = [
            (column, str(kind), meanings[column])
            for column, kind in zip(relation.columns, relation.types, strict=True)
        ]
        print_table(["column", "type", "meaning"], rows, len(rows))
    else:
        say(HELP)


@contextmanager
def _line_editing() -> Iterator[None]:
    """History and Tab completion, where Python has readline; Windows' console has its own."""
    try:
        import readline
    except ImportError:
        yield
        return
    views = library.public_views()
    words = sorted(
        {
            *views,
            *library.public_macros(),
            *(name for view in views.values() for name in view.columns),
        }
    )
    readline.set_completer(
        lambda text, at: [*(word for word in words if word.startswith(text)), None][at]
    )
    readline.parse_and_bind(
        "bind ^I rl_complete" if "libedit" in str(readline.__doc__) else "tab: complete"
    )
    readline.set_history_length(HISTORY_LINES)
    history = cache_folder() / "sql_history"
    with suppress(OSError):
        readline.read_history_file(history)
    try:
        yield
    finally:
        with suppress(OSError):
            os.makedirs(history.parent, mode=0o700, exist_ok=True)
            readline.write_history_file(history)
