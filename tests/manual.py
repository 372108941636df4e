"""The manual's pages, and the examples in them."""

import re
import shlex
from pathlib import Path

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", page.read_text(), re.DOTALL)


def commands(block):
    """Each line's words, with Evenhand under its one name."""
    text = block.replace("\\\n", " ").replace("python studies/run.py", "evenhand run")
    return [words for line in text.splitlines() if (words := shlex.split(line, comments=True))]
