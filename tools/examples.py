"""Run the manual's examples, and write what each prints into the `text` block that follows it.

Usage: python -m tools.examples [PAGE ...]
"""

import contextlib
import io
import re
import sys
import tempfile
from pathlib import Path

import matplotlib.pyplot as plt
import pandas as pd

ROOT = Path(__file__).parent.parent
EXAMPLE = re.compile(r"```python\n(?P<code>.*?)```\n(?:\n```text\n(?P<shown>.*?)```\n)?", re.DOTALL)
WIDE_ENOUGH = {"display.width": 110, "display.max_columns": 20}  # so that no table depends on the terminal


def pages() -> list[Path]:
    return [page for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))] if EXAMPLE.search(_text(page))]


def examples(page: Path) -> list[re.Match]:
    return list(EXAMPLE.finditer(_text(page)))


def printed_by(page: Path) -> list[str]:
    """What each example prints. They run in turn and share their variables, as a reader's would."""
    namespace, outputs = {"__name__": "__main__"}, []
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder), pd.option_context(WIDE_ENOUGH):
        for example in examples(page):
            with contextlib.redirect_stdout(io.StringIO()) as output:
                exec(compile(example["code"], page.name, "exec"), namespace)
            outputs.append("".join(line.rstrip() + "\n" for line in output.getvalue().splitlines()))
            plt.close("all")
    return outputs


def refresh(page: Path) -> None:
    outputs = iter(printed_by(page))

    def with_output(example: re.Match) -> str:
        output = next(outputs)
        return f"```python\n{example['code']}```\n" + (f"\n```text\n{output}```\n" if output else "")

    page.write_text(EXAMPLE.sub(with_output, _text(page)), encoding="utf-8")


def _text(page: Path) -> str:
    return page.read_text(encoding="utf-8")


if __name__ == "__main__":
    for path in [Path(name).resolve() for name in sys.argv[1:]] or pages():
        refresh(path)
