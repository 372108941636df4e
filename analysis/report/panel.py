"""A part of the page that answers a further question."""

from collections.abc import Sequence
from dataclasses import dataclass

import jinja2

from evenhand.analysis.report.table import Table

TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader("evenhand.analysis.report", ""),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)


@dataclass(frozen=True)
class Panel:
    title: str
    paragraphs: list[list[str]]  # of sentences
    tables: list[Table]
    pictures: Sequence[dict[str, str] | None] = ()  # from an `Album`
    caption: str = ""
