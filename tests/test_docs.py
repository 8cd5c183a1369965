import argparse
import re
from pathlib import Path

import pytest

import xcol
from xcol.cli.arguments import build_parser
from xcol.views.reference import reference

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def commands():
    actions = build_parser()._actions
    return next(
        action for action in actions if isinstance(action, argparse._SubParsersAction)
    ).choices


def test_the_reference_has_every_view_and_column():
    assert (ROOT / "docs/views.md").read_text(encoding="utf-8") == reference() + "\n", (
        "run `make docs`"
    )


@pytest.mark.parametrize("name", commands())
def test_every_command_and_option_is_documented(name):
    pages = [ROOT / "docs/commands.md", ROOT / f"docs/{name}.md"]
    text = "".join(page.read_text(encoding="utf-8") for page in pages if page.exists())
    assert f"`xcol {name}" in text
    for action in commands()[name]._actions[1:]:
        assert not action.option_strings or any(option in text for option in action.option_strings)
    assert name in ("convert", "cache") or hasattr(xcol.Dataset, name)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https:)([^)#]+)", page.read_text(encoding="utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_the_readme_lists_every_page():
    readme = (ROOT / "README.md").read_text(encoding="utf-8")
    assert [page.name for page in PAGES[1:] if f"(docs/{page.name})" not in readme] == []
