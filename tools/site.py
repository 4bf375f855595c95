"""Hooks for MkDocs, which add the README and the notebooks to the site, with their links kept."""

import re
from pathlib import Path

from mkdocs.structure.files import File
from nbconvert import MarkdownExporter

ROOT = Path(__file__).parent.parent


def on_files(files, config):
    files.append(File.generated(config, "index.md", content=(ROOT / "README.md").read_text(encoding="utf-8")))
    for path in sorted(ROOT.glob("notebooks/*.ipynb")):
        text, resources = MarkdownExporter().from_filename(str(path), {"unique_key": path.stem})
        files.append(File.generated(config, f"notebooks/{path.stem}.md", content=text))
        for name, image in resources["outputs"].items():
            files.append(File.generated(config, f"notebooks/{name}", content=image))
    return files


def on_page_markdown(markdown, **_):
    """The site's root is docs/, and holds the notebooks."""
    markdown = (
        markdown.replace("](docs/", "](").replace("](../docs/", "](../").replace("](../notebooks/", "](notebooks/")
    )
    markdown = markdown.replace("\\|", "|")  # GitHub's tables need a bar in code escaped, and here that would show.
    markdown = markdown.replace(
        '<table border="1" class="dataframe">', "<table>"
    )  # The theme styles only plain tables.
    return re.sub(r"\.ipynb\)", ".md)", markdown)
