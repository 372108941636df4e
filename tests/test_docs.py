"""The manual's links and its generated pages."""

import re

from tests.manual import PAGES


def links():
    for page in PAGES:
        for to, anchor in re.findall(r"\]\(([\w./-]*)(?:#([\w-]+))?\)", page.read_text()):
            yield page, (page.parent / to).resolve() if to else page, anchor


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in headings}


def test_links_lead_somewhere():
    broken = [
        f"{page.name}: {to.name}#{anchor}"
        for page, to, anchor in links()
        if not to.exists() or (anchor and anchor not in anchors(to))
    ]
    assert broken == []


def test_the_readme_leads_to_every_page():
    assert set(PAGES[1:]) <= {to for page, to, _ in links() if page == PAGES[0]}


def test_the_generated_pages_are_current():
    from docs.generate import pages

    stale = [path.name for path, text in pages().items() if path.read_text() != text]
    assert stale == [], "Run: make docs"
