"""Every example in the README and the docs runs, and every link between them leads somewhere.

A page's Python blocks share one namespace. Of its shell blocks, the `comity` commands are run. A comment
just above a block can say `not run: why`, or `file: NAME` to have the block saved under that name.
"""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(
    r"(?:<!-- (not run|file): ([^\n]+?) -->\s*)?^```(\w*)\n(.*?)^```", re.DOTALL | re.MULTILINE
)


def steps(page):
    for note, name, language, code in BLOCK.findall(page.read_text(encoding="utf-8")):
        if note == "file":
            yield f"__import__('pathlib').Path({name!r}).write_text({code!r}, encoding='utf-8')"
        elif language == "python" and not note:
            yield code
        elif language == "sh" and not note:
            for line in code.replace("\\\n", " ").splitlines():
                if re.search(r"(^|\| |&& )comity ", line):
                    command = ["bash", "-o", "pipefail", "-c", line]
                    yield f"__import__('subprocess').run({command!r}, check=True)"


@pytest.mark.parametrize("page", [page for page in PAGES if any(steps(page))], ids=lambda page: page.name)
def test_the_examples_run(page, tmp_path):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    (tmp_path / "page.py").write_text("\n".join(steps(page)), encoding="utf-8")
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    run = subprocess.run(
        [sys.executable, "page.py"],
        cwd=tmp_path,
        env=os.environ | {"PATH": path},
        capture_output=True,
        text=True,
    )
    assert run.returncode == 0, run.stderr


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https?:|#)([^)#]+)", page.read_text(encoding="utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []
