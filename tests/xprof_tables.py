"""Prints XProf's tables for each trace named, as JSON. Needs an interpreter that has XProf."""

import json
import shutil
import sys
import tempfile
from pathlib import Path

from xprof.convert.raw_to_tool_data import xspace_to_tool_data

TOOLS = (
    "hlo_stats",
    "framework_op_stats",
    "kernel_stats",
    "memory_profile",
    "roofline_model",
    "overview_page",
)


def tables_of(trace: Path) -> dict:
    # XProf writes its cache beside the file that it reads.
    with tempfile.TemporaryDirectory() as folder:
        copy = shutil.copyfile(trace, Path(folder, trace.name))
        answers = {tool: xspace_to_tool_data([str(copy)], tool, {})[0] for tool in TOOLS}
    return {tool: json.loads(answer) if answer else None for tool, answer in answers.items()}


if __name__ == "__main__":
    json.dump({trace: tables_of(Path(trace)) for trace in sys.argv[1:]}, sys.stdout)
