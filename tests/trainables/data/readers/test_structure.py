"""The readers' parts import each other in one direction, and `sources` is their entry point."""

from tests.test_layout import ROOT, edges

DATA = "evenhand.trainables.data"
READERS = f"{DATA}.readers."
ORDER = ("listing", "files", "pixels", "folders", "tables", "named", "assembly")


def part(module):
    return module.removeprefix(READERS).split(".")[0]


def test_each_part_imports_only_those_before_it():
    assert {path.stem for path in ROOT.glob("trainables/data/readers/[a-z]*")} == set(ORDER)
    inside = [(name, to) for name, to in edges(READERS) if to.startswith(READERS)]
    assert len(inside) > 50
    assert [(a, b) for a, b in inside if ORDER.index(part(b)) > ORDER.index(part(a))] == []


def test_only_sources_uses_the_readers_and_the_catalog_only_their_names():
    users = {
        (name, part(to))
        for name, to in edges("evenhand")
        if to.startswith(READERS) and not name.startswith((READERS, f"{DATA}.sources"))
    }
    assert users == {(f"{DATA}.catalog", "named")}
