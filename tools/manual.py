"""Builds the manual as a searchable site with mdBook: `python -m manual OUTPUT_FOLDER`.

The pages link to files outside docs/, such as example manifests. So mdBook runs on a temporary
copy that has those files at the same relative paths as the repository. The site's table of
contents is generated from the tables in the README's section "Manual".
"""

import re
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from toolchain import errors, programs
from toolchain.cache import CHECKOUT

FOLDERS = ("docs", "assets", "manifests", ".github")
FILES = ("README.md", "CHANGELOG.md", "CONTRIBUTING.md", "LICENSE", "Dockerfile")
SETTINGS = """\
[book]
title = "lbsteward"
language = "en"

[build]
create-missing = false
# One default preprocessor renames README.md, which would break the links to it.
use-default-preprocessors = false

[output.html]
no-section-label = true
smart-punctuation = false
additional-css = ["site.css"]
"""
# The reference has wide tables, so the text column is wider than mdBook's default. The arrows to
# the next and the previous page would cover that column, so they move to the end of the page.
STYLE = """\
:root { --content-max-width: 980px; }
table { margin: 0; }
td, th { text-align: left; vertical-align: top; }
table td, table thead th { padding: 4px 10px; }
.nav-wide-wrapper { display: none; }
.nav-wrapper { display: block; }
"""


def contents(readme: str) -> Iterator[str]:
    """The lines of SUMMARY.md: a title for each table, and a chapter for each of its rows."""
    yield "# Summary\n\n[Overview](README.md)"
    tables = readme.partition("\n## Manual\n")[2]
    for cell in re.findall(r"^\| (.+?) \|", tables, re.MULTILINE):
        yield f"- {cell}" if cell.startswith("[") else f"\n# {cell}\n"


def build(output: Path) -> None:
    with tempfile.TemporaryDirectory(prefix="lbsteward-manual-") as name:
        book = Path(name)
        source = book / "src"
        for folder in FOLDERS:
            shutil.copytree(CHECKOUT / folder, source / folder)
        for file in FILES:
            shutil.copy(CHECKOUT / file, source / file)
        readme = (source / "README.md").read_text(encoding="utf-8")
        (source / "SUMMARY.md").write_text("\n".join(contents(readme)) + "\n", encoding="utf-8")
        (book / "book.toml").write_text(SETTINGS)
        (book / "site.css").write_text(STYLE)
        if subprocess.run([programs.path("mdbook"), "build", book]).returncode != 0:
            raise errors.ToolError("mdBook could not build the manual; its message is above")
        # mdBook empties the folder that it writes to, so it never gets the caller's folder.
        shutil.copytree(book / "book", output, dirs_exist_ok=True)
    print(f"Open {output.resolve() / 'index.html'} in a browser.")


if __name__ == "__main__":
    with errors.reported():
        if len(sys.argv) != 2:
            raise errors.ToolError("name the folder to write the site to")
        build(Path(sys.argv[1]))
