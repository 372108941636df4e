"""A sweep over a method's own parameter: final runs again, with other values and no test data."""

from itertools import product
from typing import Any

from evenhand.analysis.report.words import setting
from evenhand.studies.config.cells import PreparedStudy
from evenhand.studies.config.sweeps import swept_parameter
from evenhand.studies.search.entries import FinalRun
from evenhand.studies.search.lengths import Steps
from evenhand.studies.search.runs import Run, RunFactory


def sweep_parameter(
    prepared: PreparedStudy, finals: list[tuple[FinalRun, Run]], runs: RunFactory
) -> Steps[list[dict[str, Any]]]:
    """A row for each run. All other values are those of the repeat's deciding arm."""
    sweep, arm = prepared.study.sweep, "tuned" if prepared.study.search.trials else "fixed"
    rows, asked = [], []
    ordered = sorted(finals, key=lambda final: (final[0].cell, final[0].seed))
    for (entry, run), (label, value) in product(ordered, sweep.values.items() if sweep else ()):
        if entry.arm == arm and (name := swept_parameter(sweep, run.cell.spec)):
            asked.append(runs.varied(run, {name: value}))
            row = entry.cell._asdict() | {"repeat": entry.repeat, "seed": entry.seed}
            used = setting(run.job.config.method.params[name])
            rows.append(row | {"parameter": name, "value": label, "used": used})
    for row, run, record in zip(rows, asked, (yield asked), strict=True):
        row |= {"run": run.key, "status": record.status}
        row["score"] = None if record.failed else record.objective
    return rows
