"""The committed runs of each task of the findings, with the statistics that a report gives them."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import pandas as pd

from evenhand.analysis.stats import effects, reversals
from evenhand.analysis.stats.blocks import Block, split
from evenhand.analysis.stats.rankings import block_standings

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
    def block(self) -> Block:
        return split(self.table("results"))[0]

    @cached_property
    def standings(self) -> pd.DataFrame:
        return block_standings(self.block).set_index(["arm", "method"]).sort_index()

    @cached_property
    def leads(self) -> pd.DataFrame:
        return effects.leads(self.block, BASELINE).set_index(["arm", "method"]).sort_index()

    @cached_property
    def pairs(self) -> pd.DataFrame:
        return reversals.pair_outcomes(self.block)

    @cached_property
    def agreement(self) -> pd.DataFrame:
        return reversals.agreement(self.block, self.pairs).set_index(["arm_a", "arm_b"])

    @property
    def rivals(self) -> list[str]:
        """The methods other than the baseline, from the largest tuned lead down."""
        return list(self.leads.loc["tuned", "lead"].sort_values(ascending=False).index)


PBC = Runs("PBC", "wide_long_tail", "pbc_lt100")
HAM = Runs("HAM10000", "wide_long_tail", "ham10000")
NOISY_PBC = Runs("noisy PBC", "wide_noise", "pbc_symmetric50")
NOISY_HAM = Runs("noisy HAM10000", "wide_noise", "ham10000_instance40")
ALL = (PBC, HAM, NOISY_PBC, NOISY_HAM)
