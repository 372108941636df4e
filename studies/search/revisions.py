"""Tells when a user's code has come to act differently, although its text is the same.

It may import a module from another folder, or read a stain matrix from a file. A store remembers
each state in which it has seen the code. Runs in a later state than the first get other keys.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from evenhand.studies.config.cells import PreparedBackbone
from evenhand.studies.search.keys import name_of
from evenhand.trainables.backbones.probe import alike
from evenhand.trainables.config import RunConfig
from evenhand.trainables.methods.from_file import code_name
from evenhand.trainables.user_code import Code, is_code, split_name
from evenhand.trainables.user_code.meaning import meaning
from evenhand.trainables.user_code.outside import outside_digest

# For each piece of code, its states: a digest of what it takes from outside, and an encoder's
# features for a fixed image. Those differ by rounding between CPUs, so they cannot be hashed.
States = dict[str, list[dict[str, Any]]]


def same_state(a: dict[str, Any], b: dict[str, Any]) -> bool:
    return a["outside"] == b["outside"] and alike(a["probe"], b["probe"])


@dataclass
class Revisions:
    """`keep` stores the states whenever one is added."""

    states: States = field(default_factory=dict)
    keep: Callable[[States], None] = lambda _: None
    _named: dict[str, str] = field(default_factory=dict)

    def of(self, config: RunConfig, backbone: PreparedBackbone) -> list[str]:
        """A name for each piece of the run's code that is not in its first state."""
        method, names = config.method, []
        for part in filter(is_code, method.parts):
            code = Code.among(split_name(part)[0], method.sources)
            names.append(self._name(code_name(part, method.sources), code))
        for code in (Code(tuple(texts.items())) for texts in config.augment_sources):
            names.append(self._name(f"augment {meaning(code)}", code))
        if own := backbone.architecture.code:
            subject = [backbone.architecture.identity, backbone.frozen_digest, backbone.size]
            names.append(self._name(f"backbone {name_of(subject)}", own, backbone.probe))
        return list(filter(None, names))

    def _name(self, subject: str, code: Code, probe: tuple[float, ...] = ()) -> str:
        if subject not in self._named:
            # An encoder's files are mostly weights, which a run's key holds already.
            now = {"outside": outside_digest(code, data_files=not probe), "probe": list(probe)}
            seen = self.states.setdefault(subject, [])
            if (state := next((each for each in seen if same_state(each, now)), None)) is None:
                seen.append(state := now)
                self.keep(self.states)
            self._named[subject] = "" if state is seen[0] else name_of(state)
        return self._named[subject]
