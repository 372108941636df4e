"""Brings a folder of an earlier release up to date. Nothing in it is lost or trained again."""

import contextlib
import json
import re
from collections import Counter, defaultdict
from pathlib import Path

from evenhand.analysis.manifest import CellName, Manifest
from evenhand.studies.config.cells import PreparedStudy
from evenhand.studies.config.schema import Study
from evenhand.studies.results.admission import stored_study
from evenhand.studies.results.store import ANSWERS, DamagedIndex, Store
from evenhand.studies.search.budget import budgets
from evenhand.studies.search.entries import Answer, Trial
from evenhand.studies.search.proposals import described, proposal_question
from evenhand.studies.search.samplers.tpe import TPE
from evenhand.trainables.config import Values
from evenhand.trainables.own_files import LIST, OwnFiles

KEY = "[0-9a-f]{24}"
OWN_OUTPUTS = re.compile(rf"tensorboard/.*events\.out\.tfevents\.(0\.(columns|curves)|1\.{KEY})")
OWN_STORE_FILES = re.compile(
    rf"(index|proposals)\.jsonl|(runs/..|networks|unfinished|inputs)/{KEY}"
    r"\.(json|npz|suspects\.json|error\.txt|safetensors|pt|npy)"
)


def adopt_proposals(store: Store, stored: Manifest, prepared: PreparedStudy) -> None:
    """Format 1 stored no proposals, but its index has the values of every trial."""
    if (store.root / ANSWERS).exists() or stored.defaults:
        return
    earlier = stored_study(stored)
    ranges = {cell.name: cell.space for cell in stored.cells}
    if _own_ranges(earlier) == _own_ranges(prepared.study):  # unlisted parents have no record
        unlisted = (each.cell for each in budgets(prepared) if not each.ranked)
        ranges = {cell.name: described(cell.spec.searched) for cell in unlisted} | ranges
    searches: dict[tuple[CellName, int], list[Trial]] = defaultdict(list)
    try:
        entries = store.index()
    except DamagedIndex:  # its sampler then proposes the same trials again
        return
    for entry in entries:
        if isinstance(entry, Trial) and entry.cell in ranges:
            entry.record = store.record(entry.run)
            searches[entry.cell, entry.repeat].append(entry)
    sampler = TPE(earlier.search)
    for (cell, repeat), trials in searches.items():
        own = [{k: v for k, v in trial.params.items() if k in ranges[cell]} for trial in trials]
        for number in range(1, len(trials)):
            turn = sampler.turn(trials[:number], repeat)
            question = proposal_question(sampler, ranges[cell], own[0], turn)
            store.keep_answer(Answer(question, own[number]))


def _own_ranges(study: Study) -> tuple[Values, dict[str, Values]]:
    return study.search.space, {e.name: e.space for e in study.method_entries() if e.space}


def format_1_code(store: Store, prepared: PreparedStudy) -> list[str]:
    """The texts of the method files with which format 1 trained here, the most used first."""
    specs = [spec for cell in prepared.cells for spec in (cell.spec, cell.spec.parent) if spec]
    if not any(spec.method.sources for spec in specs):
        return []
    texts: Counter[str] = Counter()
    for path in sorted(store.root.glob("runs/*/*.json")):
        with contextlib.suppress(ValueError, KeyError, TypeError):  # not a whole record
            if "format_version" not in (record := json.loads(path.read_bytes())):
                texts.update(record["config"]["method"]["sources"].values())
    return [text for text, _ in texts.most_common()]


def adopt_files(folder: Path) -> None:
    """Earlier releases listed no files. Those that only Evenhand can have named are its own."""
    for files, own in ((OwnFiles(folder), OWN_OUTPUTS), (Store.of(folder).files, OWN_STORE_FILES)):
        if not (files.folder / LIST).exists():
            names = (path.relative_to(files.folder).as_posix() for path in files.folder.rglob("*"))
            for name in filter(own.fullmatch, list(names)):
                files.claim(name)
