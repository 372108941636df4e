"""Which of a tree's images are samples: the user's patterns first, then the extras."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field

from evenhand.trainables.data.options import Options, as_list
from evenhand.trainables.data.readers.files.patterns import fitting
from evenhand.trainables.data.readers.files.tree import Tree
from evenhand.trainables.data.readers.folders.extras import Extras, find_extras
from evenhand.trainables.data.readers.readings import Reading
from evenhand.trainables.errors import InputError, some

UNWANTED = "those that `include` and `exclude` leave out"


@dataclass
class Selection:
    images: list[str]  # all, in order
    unwanted: list[str] = field(default_factory=list)  # by the user's patterns
    extras: list[Extras] = field(default_factory=list)
    readings: list[Reading] = field(default_factory=list)

    @property
    def parts(self) -> list[Extras]:
        """What is left out, by its reason."""
        return [Extras(self.unwanted, UNWANTED)] * bool(self.unwanted) + self.extras

    @property
    def left_out(self) -> set[str]:
        return {file for part in self.parts for file in part.files}

    @property
    def kept(self) -> list[str]:
        left_out = self.left_out
        return [file for file in self.images if file not in left_out]

    def stated(self, options: Options) -> Reading:
        """The extras as `exclude` patterns, where a pattern fits no image that is kept."""
        if not self.extras:
            return Reading()
        kept = self.kept
        exact = [
            extras.pattern
            for extras in self.extras
            if extras.pattern and not any(map(fitting([extras.pattern]), kept))
        ]
        keys = {"exclude": as_list(options.exclude) + exact} if exact else {}
        return Reading(keys | {"skip_extras": True})


def select(tree: Tree, options: Options) -> Selection:
    included, excluded = as_list(options.include), as_list(options.exclude)
    selection = Selection(tree.images)
    if included or excluded:
        wanted, unwanted = fitting(included or ["*"]), fitting(excluded)
        selection.unwanted = [file for file in tree.images if unwanted(file) or not wanted(file)]
        if tree.images and not selection.kept:
            raise InputError(
                f"`include` and `exclude` leave none of the {len(tree.images):,} images in "
                f"{tree.place}. Patterns are matched with paths such as '{tree.images[0]}'."
            )
        if idle := _idle(included + excluded, tree.names):
            warning = f"No file fits {some(idle)}. The paths are such as '{tree.names[0]}'."
            selection.readings.append(Reading(warning=warning))
    if options.skip_extras:
        selection.extras = find_extras(tree, selection.kept)
    return selection


def _idle(patterns: Sequence[str], names: Collection[str]) -> list[str]:
    return [pattern for pattern in patterns if names and not any(map(fitting([pattern]), names))]
