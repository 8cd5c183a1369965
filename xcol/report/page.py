"""Puts the page together, and writes it whole or not at all."""

import base64
import hashlib
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from jinja2 import Environment, StrictUndefined
from markupsafe import Markup

from xcol import __version__
from xcol.answers import selection
from xcol.answers.output import output_file
from xcol.answers.selection import Filters
from xcol.dataset import Dataset
from xcol.display.values import counted, printable
from xcol.errors import XcolError, naming
from xcol.report.changes import changes
from xcol.report.findings import Conditions, findings
from xcol.report.parts import clipped
from xcol.report.run import Run
from xcol.report.sections import sections
from xcol.sources.location import StrPath
from xcol.views.database import query_errors

FOLDER = Path(__file__).parent
MAX_RUNS = 12


def write_report(dataset: Dataset, output: StrPath, base: Dataset | None, filters: Filters) -> None:
    sources = [dataset, base] if base else [dataset]
    file = output_file(output, sources, (".html", ".htm"), "End it in .html.")
    if not dataset.stored:
        raise XcolError("the dataset holds no trace to report on. Convert some into it first.")
    catalog = dataset.catalog(**filters)
    dataset.warn_of_losses(catalog)
    names = [name for (name,) in catalog.rows("SELECT DISTINCT run FROM _traces ORDER BY run")]
    with query_errors():
        runs = [_chapter(dataset, Run(catalog, name), base, filters) for name in names[:MAX_RUNS]]
    page = _render(runs=runs, run_count=len(names), filters=_filter_words(filters))
    with naming(str(file)), file.create() as stream:
        stream.write(page.encode())


def _chapter(dataset: Dataset, run: Run, base: Dataset | None, filters: Filters) -> dict[str, Any]:
    conditions = Conditions(run, filters)
    found, shown = findings(run, conditions), sections(run)
    if base is not None:
        verdict, section = changes(dataset, run.name, base, filters, conditions)
        found, shown = verdict + found, [section, *shown]
    facts = [counted(run.traces[0]["total_rows"], "host")]
    if run.device_total:
        facts.append(counted(run.device_total["devices"], "device"))
    if run.step_summary:
        facts.append(counted(run.step_summary["steps"], "step"))
    facts.append(counted(run.traces[0]["run_events"], "event"))
    return {"name": clipped(run.name), "facts": facts, "findings": found, "sections": shown}


def _filter_words(filters: Filters) -> list[str]:
    words = [
        f"{noun} {clipped(', '.join(names))}"
        for noun, chosen in (("host", filters.get("host")), ("device", filters.get("device")))
        if (names := selection.as_names(chosen))
    ]
    steps = filters.get("steps")
    return words if steps is None else [*words, f"steps {steps}"]


def _render(**content: Any) -> str:
    scripts = [path.read_text(encoding="utf-8") for path in (_plotly_js(), FOLDER / "page.js")]
    environment = Environment(
        autoescape=True,
        finalize=lambda value: printable(value) if type(value) is str else value,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "allow_nan": False}
    template = environment.from_string((FOLDER / "page.html").read_text(encoding="utf-8"))
    return template.render(
        style=Markup((FOLDER / "page.css").read_text(encoding="utf-8")),
        scripts=[Markup(script) for script in scripts],
        hashes=[
            base64.b64encode(hashlib.sha256(text.encode()).digest()).decode() for text in scripts
        ],
        version=__version__,
        **content,
    )


def _plotly_js() -> Path:
    """Found without importing the package."""
    spec = find_spec("plotly")
    if spec is None or spec.origin is None:
        raise XcolError("the report needs Plotly's JavaScript. Run: pip install plotly")
    return Path(spec.origin).parent / "package_data" / "plotly.min.js"
