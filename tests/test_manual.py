"""The manual's examples, the demo and the notebooks all run."""

import io
import re
import runpy
from pathlib import Path

import nbclient
import nbformat
import pandas as pd
import pytest

ROOT = Path(__file__).parent.parent
PAGES = [page for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))] if "```python" in page.read_text()]


@pytest.mark.filterwarnings("default::bayesglm.DataWarning")
@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    namespace = {"__name__": "__main__"}
    for block in re.findall(r"```python\n(.*?)```", page.read_text(), re.DOTALL):
        exec(compile(block, page.name, "exec"), namespace)


def test_the_readme_shows_what_its_example_prints(capsys):
    code, shown = re.search(r"```python\n(.*?)```\s*```text\n(.*?)```", PAGES[0].read_text(), re.DOTALL).groups()
    exec(code, {})
    printed, expected = (
        pd.read_fwf(io.StringIO(text), index_col=0).dropna() for text in (capsys.readouterr().out, shown)
    )
    pd.testing.assert_frame_equal(printed, expected, atol=0.011)  # Another machine may round the last digit otherwise.


def test_the_demo_passes_its_checks(capsys):
    with pytest.raises(SystemExit) as stop:
        runpy.run_path(str(ROOT / "examples" / "penguins.py"))
    assert not stop.value.code
    assert capsys.readouterr().out.count("Check passed.") == 3


@pytest.mark.parametrize("path", sorted(ROOT.glob("notebooks/*.ipynb")), ids=lambda path: path.name)
def test_notebooks_run_and_are_saved_with_their_output(path, tmp_path):
    notebook = nbformat.read(path, as_version=4)
    assert any(cell.get("outputs") for cell in notebook.cells)
    nbclient.execute(notebook, cwd=tmp_path, timeout=300)
