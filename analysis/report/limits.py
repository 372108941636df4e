"""What a verdict depends on: the epochs, the checkpoint rule, leaks and unlike conditions."""

from collections.abc import Iterator

from evenhand.analysis.report.words import listed, signed
from evenhand.analysis.stats.findings import Findings

NAMED_TASKS = 3  # more than these are counted
TRAINING_LIBRARIES = ("torch", "torchvision", "timm", "transformers")
RULES = {"best_val": "the best validation epoch", "last5": "the last five epochs"}


def place_name(found: Findings, among: list[Findings]) -> str:
    one_backbone = len({each.block.backbone for each in among}) == 1
    return found.block.task if one_backbone else f"{found.block.task} with {found.block.backbone}"


def after_epochs(sentence: str, found: list[Findings]) -> str:
    """The first sentence, with the length of training if a lead depends on it."""
    short = [each for each in found if each.unsettled]
    if not short:
        return sentence
    epochs = sorted(
        {cell.epochs for e in short for cell in e.cells.values() if not cell.parent} - {0}
    )
    moves = [
        listed(f"{name} ({signed(change)} points)" for name, change in each.unsettled.items())
        + f" on {place_name(each, found)}" * (len(found) > 1)
        for each in short
    ]
    return (
        f"{sentence.removesuffix('.')} after {listed(epochs).replace(' and ', ' or ')} epochs, but "
        f"training twice as long changed the lead of {listed(moves, NAMED_TASKS)}."
    )


def sentences(found: list[Findings]) -> Iterator[str]:
    for tell in (_checkpoint_rule, _more_epochs):
        said = [text for each in found if (text := tell(each, place_name(each, found)))]
        yield from said[:NAMED_TASKS]
    if leaking := {each.block.task: each.task.leaked for each in found if each.task.leaked}:
        counts = listed(f"{count:,} in {task}" for task, count in leaking.items())
        yield (
            "Validation and test images that leak from training were scored, as `leaks: keep` "
            f"asks, which flatters the scores: {counts}."
        )
    yield _unlike(found)
    if any(len(each.last.units) > 1 and not _counts_test_set(each) for each in found):
        yield (
            "The intervals leave out the luck of the test set, which only a run's predictions "
            "show. On a small test set, a lead that looks clear here may not be."
        )


def _counts_test_set(found: Findings) -> bool:
    last = found.last
    return last.unit == "fold" or {*last.methods[last.scored]} <= last.tested.errors.keys()


def _subject(found: Findings) -> str:
    focus = found.study.manifest.focus
    return str(focus) if focus in found.ranked[found.last.name].index else found.order[0]


def _checkpoint_rule(found: Findings, place: str) -> str:
    """Says so if the other rule takes away most of the lead over the next best or the baseline."""
    other = next((rule for rule in RULES if rule != found.task.checkpoint), "")
    ranked, method = found.ranked[found.last.name], _subject(found)
    if found.task.checkpoint not in RULES or found.metrics.empty:
        return ""
    rows = found.metrics[found.metrics["metric"] == f"score_{other}"]
    rows = rows[rows["arm"] == found.last.name]
    then, now = rows.set_index("method")["mean"], ranked["mean"]
    for rival in dict.fromkeys([*now.index.drop(method)[:1], found.baseline]):
        if {method, rival} <= {*then.index} and rival != method:
            lead, instead = now[method] - now[rival], then[method] - then[rival]
            if lead - instead > found.tie and instead < lead / 2 and lead > 0:
                return (
                    f"On {place}, the lead of {method} over {rival} depends on the checkpoint "
                    f"rule: it is {signed(lead)} points at {RULES[str(found.task.checkpoint)]}, "
                    f"and {signed(instead)} at {RULES[other]}."
                )
    return ""


def _more_epochs(found: Findings, place: str) -> str:
    best, ranked = found.order[0], found.ranked[found.last.name].index
    totals = {
        name: cell.epochs + cell.parent_epochs
        for name, cell in found.cells.items()
        if not cell.function
    }
    fewer = [name for name in ranked if 0 < totals.get(name, 0) < totals.get(best, 0)]
    if not fewer:
        return ""
    return (
        f"On {place}, {best} trained for {totals[best]} epochs in all, and {listed(fewer, 3)} for "
        f"{listed(sorted({totals[name] for name in fewer}))}."
    )


def _unlike(found: list[Findings]) -> str:
    """Scores from two kinds of device, or two versions of a library, can differ by that alone."""
    ways = [
        f"on {place_name(each, found)}, {listed(methods, 3)} ran on {device}"
        for each in [each for each in found if each.devices][:NAMED_TASKS]
        for device, methods in each.devices.items()
    ]
    versions = found[0].study.manifest.versions
    ways += [
        f"runs used {n} {versions[n]}" for n in TRAINING_LIBRARIES if " and " in versions.get(n, "")
    ]
    if not ways:
        return ""
    return f"The methods did not all run alike, which can itself move a lead: {'; '.join(ways)}."
