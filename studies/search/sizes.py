"""The sizes through which a study grows while there is time. Each holds the runs of the last."""

from dataclasses import dataclass, replace
from typing import Self

from evenhand.analysis.manifest import FIRST_REPEATS
from evenhand.studies.config.cells import PreparedStudy
from evenhand.studies.config.schema import Study

# What grows next, and up to where. Repeats come early, since a search's luck is the largest noise.
GROWTH = (("repeats", 3), ("trials", 12), ("repeats", 5), ("trials", 20), ("repeats", 100))


@dataclass(frozen=True)
class Size:
    """What every method gets."""

    trials: int = 5
    seeds: int = 2
    repeats: int = 1

    @classmethod
    def of(cls, study: Study) -> Self:
        return cls(
            study.search.trials,
            study.seeds,
            FIRST_REPEATS if study.search.repeats == "auto" else study.search.repeats,
        )

    def applied(self, prepared: PreparedStudy) -> PreparedStudy:
        study = prepared.study
        search = study.search.model_copy(update={"trials": self.trials, "repeats": self.repeats})
        return replace(
            prepared, study=study.model_copy(update={"search": search, "seeds": self.seeds})
        )

    def ladder(self, held: set[str]) -> list[Self]:
        """This size and all larger ones, one small step apart. What is `held` does not grow."""
        sizes = [self]
        for name, most in GROWTH:
            while name not in held and (now := getattr(sizes[-1], name)) < most:
                sizes.append(replace(sizes[-1], **{name: now + 1}))
        return sizes
