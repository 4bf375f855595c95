"""The manual's examples, the demo and the notebooks all run."""

import re
import runpy

import nbclient
import nbformat
import pytest

from tools.examples import ROOT, examples, pages, printed_by

WORD, NUMBER = re.compile(r"[A-Za-z_]{2,}"), re.compile(r"-?\d+\.\d+")


@pytest.mark.filterwarnings("default::bayesglm.DataWarning")
@pytest.mark.parametrize("page", pages(), ids=lambda page: page.name)
def test_examples_run_and_print_the_tables_that_are_shown(page):
    """Only the words are compared, since another processor gives other draws."""
    for example, printed in zip(examples(page), printed_by(page), strict=True):
        assert set(WORD.findall(printed)) == set(WORD.findall(example["shown"] or ""))


def test_the_readme_shows_the_numbers_that_its_example_prints():
    (example,), (printed,) = examples(ROOT / "README.md"), printed_by(ROOT / "README.md")
    found, shown = ([float(number) for number in NUMBER.findall(text)] for text in (printed, example["shown"]))
    assert found == pytest.approx(shown, abs=0.011)  # Another machine may round the last digit otherwise.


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
