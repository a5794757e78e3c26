"""Runs the examples of each page in order, in one namespace and one empty folder.

A `python` block is executed, and so is each `survforest ...` line of an `sh` block.
"""

import contextlib
import re
import shlex
from pathlib import Path

import matplotlib
import pytest

from survforest.cli import run

ROOT = Path(__file__).parent.parent
BLOCK = re.compile(r"^( *)```(python|sh)\n(.*?)^\1```", re.MULTILINE | re.DOTALL)


def examples(page):
    """Yield the language, first line number and source of each example."""
    text = page.read_text(encoding="utf-8")
    for block in BLOCK.finditer(text):
        indent, language, source = block.groups()
        line = text.count("\n", 0, block.start()) + 2
        source = re.sub(f"^{indent}", "", source, flags=re.MULTILINE)
        if language == "python":
            yield language, line, source
        else:
            for command in source.replace("\\\n", " ").splitlines():
                if words := re.match(r"(?:\$ )?(?:\.venv/bin/)?survforest (.*)", command):
                    yield language, line, words[1]


def run_command(text):
    words = shlex.split(text, comments=True)
    with contextlib.ExitStack() as stack:
        if words[-2:-1] == [">"]:
            file = stack.enter_context(open(words[-1], "w", encoding="utf-8"))
            stack.enter_context(contextlib.redirect_stdout(file))
            words = words[:-2]
        return run(words)


PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]


@pytest.mark.parametrize(
    "page", [page for page in PAGES if any(examples(page))], ids=lambda page: page.name
)
def test_the_examples_run(page, tmp_path, monkeypatch):
    matplotlib.use("agg")
    monkeypatch.chdir(tmp_path)
    namespace = {"__name__": "__main__"}
    for language, line, source in examples(page):
        if language == "python":
            exec(compile("\n" * (line - 1) + source, page, "exec"), namespace)
        else:
            assert run_command(source) == 0, f"{page.name}, block at line {line}: {source}"
