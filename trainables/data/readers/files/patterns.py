"""The patterns of `include` and `exclude`."""

import re
import unicodedata
from collections.abc import Callable, Sequence

WILDCARDS = {"**/": "(?:.*/)?", "**": ".*", "*": "[^/]*", "?": "[^/]"}
PIECE = re.compile(r"\*\*/|\*+|\?|\[!?[^]/]+\]|.", re.DOTALL)


def fitting(patterns: Sequence[str]) -> Callable[[str], bool]:
    """A test of whether any pattern fits a path, or a folder on it, in any letter case."""
    if not patterns:
        return lambda name: False
    search = re.compile("|".join(map(_expression, patterns)), re.IGNORECASE).search
    return lambda name: bool(search("/" + unicodedata.normalize("NFC", name)))


def literal(text: str) -> str:
    return re.sub(r"[*?[]", r"[\g<0>]", text)


def _expression(pattern: str) -> str:
    pattern = re.sub(r"^\./", "/", unicodedata.normalize("NFC", pattern).replace("\\", "/"))
    start = "^/" if pattern.startswith("/") else "(?:^|/)"
    return f"(?:{start}{''.join(map(_piece, PIECE.findall(pattern.strip('/'))))}(?:/|$))"


def _piece(piece: str) -> str:
    if piece.startswith("[") and len(piece) > 1:
        negated = piece[1] == "!" and len(piece) > 3
        spans = re.findall(r"(.)(?:-(.))?", piece[1 + negated : -1])
        members = ("-".join(map(re.escape, sorted(filter(None, span)))) for span in spans)
        return f"[{'^' * negated}{''.join(members)}]"
    return WILDCARDS.get(piece) or (".*" if piece.startswith("*") else re.escape(piece))
