"""The committed runs of each task of the findings, with the statistics that a report gives them."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import pandas as pd

from evenhand.analysis.folder import Study
from evenhand.analysis.stats.blocks import split
from evenhand.analysis.stats.findings import Findings
from evenhand.analysis.stats.search import best_so_far

TABLES = Path(__file__).parent / "tables"
ARMS = ("fixed", "transferred", "tuned")
BASELINE = "erm"


@dataclass
class Runs:
    title: str
    study: str
    task: str

    def table(self, name: str) -> pd.DataFrame:
        table = pd.read_csv(TABLES / self.study / f"{name}.csv")
        return table[table["task"] == self.task]

    @cached_property
    def found(self) -> Findings:
        results = self.table("results")
        return Findings(Study(self.study, results), split(results)[0])

    @cached_property
    def scores(self) -> pd.DataFrame:
        """The test score of each method and repeat, with a column for each arm."""
        return self.found.block.runs.pivot_table("score", ["method", "repeat"], "arm")

    @cached_property
    def trials(self) -> pd.DataFrame:
        return self.table("trials")

    @cached_property
    def best(self) -> pd.DataFrame:
        """The best validation score of each search, with a column for each number of trials."""
        return best_so_far(self.trials).rename(lambda trial: trial + 1).T

    @cached_property
    def standings(self) -> pd.DataFrame:
        return self.found.standings.set_index(["arm", "method"]).sort_index()

    @cached_property
    def leads(self) -> pd.DataFrame:
        return self.found.leads.set_index(["arm", "method"]).sort_index()

    @cached_property
    def agreement(self) -> pd.DataFrame:
        return self.found.agreement.set_index(["arm_a", "arm_b"])

    @property
    def rivals(self) -> list[str]:
        """The methods other than the baseline, from the largest tuned lead down."""
        return list(self.leads.loc["tuned", "lead"].sort_values(ascending=False).index)


PBC = Runs("PBC", "wide_long_tail", "pbc_lt100")
HAM = Runs("HAM10000", "wide_long_tail", "ham10000")
NOISY_PBC = Runs("noisy PBC", "wide_noise", "pbc_symmetric50")
NOISY_HAM = Runs("noisy HAM10000", "wide_noise", "ham10000_instance40")
DEEP = Runs("deep PBC", "deep", "pbc_lt100")
LONGER = Runs("longer deep PBC", "deep_longer", "pbc_lt100")
ALL = (PBC, HAM, NOISY_PBC, NOISY_HAM, DEEP)
