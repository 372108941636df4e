"""Proposes the images that are no samples: masks, thumbnails, and a download's copy of itself."""

import posixpath
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import permutations

import numpy as np

from evenhand.trainables.data.readers.files.formats import without_suffix
from evenhand.trainables.data.readers.files.patterns import literal
from evenhand.trainables.data.readers.files.split_words import split_in_path
from evenhand.trainables.data.readers.files.tree import Tree
from evenhand.trainables.data.readers.pixels.image import decode, longest_side

WORD = (
    r"masks?|seg(?:s|mentations?)?|gt|ground[ _-]?truths?|anno(?:t|tations?)?|superpixels"
    r"|overlays?|thumb(?:nail)?s?|previews?"
)
NAMED = re.compile(rf"(?<![a-z])(?:{WORD})(?![a-z])|@eadir", re.IGNORECASE)
# 'labels' and 'roi' may also hold the samples, so only their content can tell.
MAY_BE_NAMED = re.compile(rf"{NAMED.pattern}|(?<![a-z])(?:labels?|rois?|manual)\b", re.IGNORECASE)
IMAGE_FOLDER = re.compile(r"(?<![a-z])(?:images?|imgs?|originals?|scans?|frames?)\b", re.IGNORECASE)
LAST_WORD = re.compile(r"(.+?)([ _.-]+[a-z]+)(?:[ _-]?\d{1,2})?", re.IGNORECASE)
FIRST_WORD = re.compile(rf"((?:{WORD})[ _.-]+)(.+)", re.IGNORECASE)
LOOKED_AT = 6
COMPARED = 32
MOST_FAMILIES = 16


@dataclass(frozen=True)
class Extras:
    files: list[str]
    what: str  # a plural, such as "copies of the images in 'xray'"
    pattern: str = ""  # fits them all, and perhaps others


def find_extras(tree: Tree, images: Sequence[str]) -> list[Extras]:
    found = list(_copies(tree, images))
    gone = {file for extras in found for file in extras.files}
    folders = defaultdict(list)
    for file in images:
        if file not in gone:
            folders[file.rpartition("/")[0]].append(file)
    found += _mask_folders(tree, folders)
    gone = {file for extras in found for file in extras.files}
    return found + list(_mask_names(tree, [file for file in images if file not in gone]))


def _copies(tree: Tree, images: Sequence[str]) -> Iterator[Extras]:
    """Large folders whose every image also lies, under the same path, in another."""
    sizes: Counter[str] = Counter()
    for folder, count in Counter(file.rpartition("/")[0] for file in images).items():
        parts = folder.split("/") if folder else []
        for depth in range(len(parts) + 1):
            sizes["".join(f"{part}/" for part in parts[:depth])] += count
    large = [folder for folder in sizes if 10 * sizes[folder] >= len(images)]
    # Whole downloads before their parts, and the longer name as the copy.
    rivals = sorted(permutations(large, 2), key=lambda p: ("".join(p).count("/"), -len(p[0]), p))
    left = set(images)
    inside = {f: [file for file in images if file.startswith(f)] for f in large}
    for copy, original in rivals:
        # Equal splits are a leak, and are reported as one.
        if split_in_path(copy) != split_in_path(original):
            continue
        nested = original.startswith(copy)
        files = (f for f in inside[copy] if f in left and not (nested and f.startswith(original)))
        pairs = []
        for file in files:
            twin = original + file.removeprefix(copy)
            if twin not in left or (not nested and twin.startswith(copy)):
                break
            pairs.append((file, twin))
        else:
            # Equal folders of images alone may be two classes, which is a fault to report.
            several = len({posixpath.dirname(file) for file, _ in pairs}) > 1
            if pairs and (several or copy.startswith(original)) and _same(tree, pairs):
                left -= {file for file, _ in pairs}
                place = f"'{original[:-1]}'" if original else "the top folder"
                pattern = "" if nested else f"/{literal(copy)}"
                yield Extras([file for file, _ in pairs], f"copies of those in {place}", pattern)


def _same(tree: Tree, pairs: list[tuple[str, str]]) -> bool:
    with suppress(Exception):  # decoding reports it, with the other bad files
        return all(tree.read(a) == tree.read(b) for a, b in _spread(pairs, COMPARED))
    return False


def _mask_folders(tree: Tree, folders: dict[str, list[str]]) -> Iterator[Extras]:
    """The name is not enough, since `mask` may be a class."""
    files: dict[str, list[str]] = defaultdict(list)
    siblings, parents = defaultdict(set), defaultdict(set)
    for folder, inside in folders.items():
        parts = folder.split("/")
        for depth, part in enumerate(parts):
            siblings["/".join(parts[:depth])].add(part)
        for depth, part in enumerate(parts):
            if MAY_BE_NAMED.search(part):
                files[part] += inside
                parents[part].add("/".join(parts[:depth]))
    taken: set[str] = set()
    for name in sorted(files, key=lambda name: -len(files[name]))[:MOST_FAMILIES]:
        own = set(files[name])
        others = [file for inside in folders.values() for file in inside if file not in own]
        if not others or own <= taken:
            continue
        beside = {sibling for parent in parents[name] for sibling in siblings[parent]} - {name}
        # Beside 'images', or inside a folder with about as many images.
        placed = any(IMAGE_FOLDER.search(sibling.replace("_", " ")) for sibling in beside) or (
            "" not in parents[name]
            and 2 * sum(len(folders.get(parent, ())) for parent in parents[name]) >= len(own)
        )
        plain = bool(NAMED.search(name)) and not IMAGE_FOLDER.search(name.replace("_", " "))
        if (plain and placed) or (_flat(tree, files[name]) and not _flat(tree, others)):
            what = f"masks or other renderings, in folders named '{name}'"
            yield Extras(sorted(own - taken), what, f"{literal(name)}/")
            taken |= own


def _mask_names(tree: Tree, images: Sequence[str]) -> Iterator[Extras]:
    """Families of files whose names add one word, such as '_mask', to those of other images."""
    families = defaultdict(list)
    for file in images:
        folder, slash, stem = without_suffix(file).rpartition("/")
        if stem.isdigit():
            continue
        if match := FIRST_WORD.fullmatch(stem):
            families[f"{match[1].lower()}*"].append((file, folder + slash + match[2]))
        elif match := LAST_WORD.fullmatch(stem):
            families[f"*{match[2].lower()}*"].append((file, folder + slash + match[1]))
    stems = {without_suffix(file) for file in images} if families else set()
    for pattern in sorted(families, key=lambda p: -len(families[p]))[:MOST_FAMILIES]:
        files = [file for file, _ in families[pattern]]
        named, own = bool(NAMED.search(pattern)), set(files)
        paired = 2 * sum(partner in stems for _, partner in families[pattern]) > len(files)
        if not (named or paired):
            continue
        others = [file for file in images if file not in own]
        if (named and paired) or (others and _flat(tree, files) and not _flat(tree, others)):
            yield Extras(files, "masks or other renderings of other images", pattern)


def _flat(tree: Tree, files: Sequence[str]) -> bool:
    """Whether most of these images are a few grey values but for their edges, as masks are."""
    votes = []
    for file in _spread(files, LOOKED_AT):
        with suppress(Exception):
            data = tree.read(file)
            side = min(256, longest_side(file, data))  # enlarging would blur the edges
            image = decode(file, data, {"size": [side, side], "channels": 1})[0]
            votes.append(np.sort(np.bincount(image.ravel()))[-3:].sum() > 0.9 * image.size)
    return 2 * sum(votes) > len(votes)


def _spread(items: Sequence, count: int) -> Sequence:
    return items[:: max(1, len(items) // count)]
