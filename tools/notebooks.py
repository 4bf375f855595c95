"""Run the notebooks and save their output, which the site shows.

Usage: python tools/notebooks.py [NOTEBOOK ...]
"""

import re
import sys
import tempfile
from pathlib import Path

import nbclient
import nbformat

# Python puts the kernel's temporary file before a warning, and the line of code after it. A reader needs neither.
PRINTED_WARNING = re.compile(r"^\S+\.py:\d+: (\w+Warning: .*\n)  .*\n", re.MULTILINE)


def refresh(path: Path) -> None:
    notebook = nbformat.read(path, as_version=4)
    with tempfile.TemporaryDirectory() as folder:
        notebook = nbclient.execute(notebook, cwd=folder, record_timing=False)
    for cell in notebook.cells:
        if cell.cell_type == "code":  # A progress bar is text that returns to the start of its line.
            cell.outputs = [output for output in cell.outputs if "\r" not in output.get("text", "")]
        for output in cell.get("outputs", []):
            if output.get("name") == "stderr":
                output.text = PRINTED_WARNING.sub(r"\1", output.text)
    nbformat.write(notebook, path)


if __name__ == "__main__":
    for path in map(Path, sys.argv[1:] or sorted(Path("notebooks").glob("*.ipynb"))):
        refresh(path)
