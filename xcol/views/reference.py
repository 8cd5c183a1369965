"""Prints docs/views.md from the comments in the views: `make docs`."""

import textwrap

from xcol.dataset import Dataset
from xcol.views import library

INTRODUCTION = """\
# Views

`xcol sql` and `dataset.sql` run [DuckDB SQL](https://duckdb.org/docs/stable/sql/introduction) on
these views. This page is made from the comments in `xcol/views/*.sql` by `make docs`.

- Views of per-trace rows start with `trace` (a key, unique in a dataset), `run` and `host`, which
  the tables below leave out. Ids such as `event_id` are unique only with `trace`.
- Times are picoseconds and end in `_ps`. `start_ps` counts from the trace's origin; `wall_ns` lines
  hosts up.
- What a trace cannot tell is NULL. [analysis.md](analysis.md) explains how the figures come about.
- Names that start with `_` are the views' own parts, and may change in any release.
"""
STATS_AS_COLUMNS = """\
## Any stat as a column

```sql
SELECT name, stat_int(trace, event_id, 'step_num') AS step_num
FROM events
WHERE step_num IS NOT NULL
```

An event's own stat wins over its metadata's, and of a repeated one, the first.

| Macro | Gives |
| --- | --- |"""


def reference() -> str:
    lines = [INTRODUCTION, STATS_AS_COLUMNS]
    for name, macro in library.public_macros().items():
        parameters = macro.sql.partition("\n(")[2].partition(")")[0]
        lines.append(f"| `{name}({parameters})` | {macro.description} |")
    dataset = Dataset([], [])
    for name, view in library.public_views().items():
        lines += ["", f"## {name}", "", textwrap.fill(view.description, 100), ""]
        lines += ["| Column | Type | Meaning |", "| --- | --- | --- |"]
        relation = dataset.sql(f"FROM {name}")
        for column, kind in zip(relation.columns, map(str, relation.types), strict=True):
            if library.COMMON_COLUMNS.get(column) != view.columns[column]:
                kind = "STRUCT[]" if kind.startswith("STRUCT") else kind
                meaning = view.columns[column].replace("*", r"\*")
                lines.append(f"| `{column}` | {kind} | {meaning} |")
    return "\n".join(lines)


if __name__ == "__main__":
    print(reference())
