"""Ways to read the input. Readers propose them, and `choose` takes one or asks the user."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from evenhand.trainables.errors import InputError, written

MOST_OFFERED = 12


@dataclass(frozen=True)
class Reading:
    keys: dict[str, Any] = field(default_factory=dict)  # the data keys that state it
    when: str = ""  # finishes "set these keys …", should the user be asked
    step: str = ""  # what the user is told if it is taken
    warning: str = ""
    sure: bool = True  # if not, the user is asked although there is no other reading


def choose(readings: Sequence[Reading], doubt: str) -> Reading:
    """The only reading. Otherwise the user is told the `doubt`, and the keys of each."""
    if len(readings) == 1 and readings[0].sure:
        return readings[0]
    offers = [f"  {written(r.keys)} {r.when}".rstrip() for r in readings[:MOST_OFFERED]]
    raise InputError("\n".join([doubt + " In the data mapping, set:" * bool(offers), *offers]))
