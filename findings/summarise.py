"""Rewrites the tables and the figure of docs/findings.md from the runs in findings/tables.

python findings/summarise.py
"""

import re
from pathlib import Path

from answers import tables
from figure import leads_figure

from evenhand.analysis.report.drawing import house_style

HERE = Path(__file__).parent
PAGE = HERE.parent / "docs/findings.md"


def with_tables(page: str) -> str:
    """Each table follows a comment with its name."""
    made = tables()
    return re.sub(r"(<!-- (.+) -->\n)(\|.*\n)*", lambda old: old[1] + made[old[2]], page)


if __name__ == "__main__":
    PAGE.write_text(with_tables(PAGE.read_text("utf-8")), "utf-8")
    with house_style():
        leads_figure().savefig(HERE / "leads.png", dpi=130, metadata={"Software": None})
