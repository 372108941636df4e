"""The focus against its rivals, and what would settle a comparison."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from evenhand.analysis.folder import Study
from evenhand.analysis.manifest import Manifest
from evenhand.analysis.report.summary import summarise
from evenhand.analysis.stats import blocks
from evenhand.analysis.stats.blocks import split
from evenhand.analysis.stats.findings import Findings
from evenhand.analysis.stats.focus import across_tasks
from tests.analysis.folders import scores_table

TRUTH = {
    "mine": {"fixed": 0.75, "tuned": 0.76},
    "erm": {"fixed": 0.60, "tuned": 0.70},
    "la": {"fixed": 0.70, "tuned": 0.76},
}


def findings(results, focus="mine"):
    study = Study("s", results, manifest=Manifest({"focus": focus} if focus else {}))
    return [Findings(study, block) for block in split(results)]


def verdict(results, focus=None):
    return " ".join(summarise(findings(results, focus)).sentences)


def test_one_rival_gets_the_paired_t_test():
    results = scores_table({"mine": {"tuned": 0.71}, "a": {"tuned": 0.70}}, sd=0.01)
    row = findings(results)[0].focus.iloc[0]
    test = stats.ttest_rel(*(results.query("method == @name")["score"] for name in ("mine", "a")))
    assert row[["low", "high"]].tolist() == pytest.approx(test.confidence_interval())
    assert row["p_adjusted"] == pytest.approx(test.pvalue)


def test_p_values_are_adjusted_for_the_rivals_of_each_arm():
    for _, rows in findings(scores_table(TRUTH))[0].focus.sort_values("p").groupby("arm"):
        least, most = rows["p"]
        assert rows["p_adjusted"].tolist() == pytest.approx([2 * least, min(1, 2 * most)])


def test_the_lead_across_tasks_is_their_mean():
    own = {"arm": "tuned", "other": "a", "role": "rival", "backbone": "b", "df": 4}
    own |= {"test": 0.01, "alpha": 0.05, "credible": True}
    tables = [
        pd.DataFrame([own | {"task": task, "lead": lead, "se": se}])
        for task, lead, se in (("x", 0.01, 0.03), ("y", 0.05, 0.04))
    ]
    row = across_tasks(tables).iloc[0]
    assert row[["lead", "se", "df"]].tolist() == pytest.approx([0.03, 0.025, 4 * 625 / 337])


def test_the_verdict_sets_the_tuned_answer_beside_the_fixed_claim():
    text = verdict(scores_table(TRUTH), "mine")
    assert "mine clearly beats 1 of 2 rivals (erm)" in text
    assert "The fixed arm would have claimed that it clearly beats all 2 rivals" in text


def test_two_noisy_seeds_are_too_few_to_tell():
    text = verdict(scores_table(TRUTH, seeds=2, sd=0.15), "mine")
    assert "too wide to tell" in text
    assert "±" not in text


def test_a_leader_whose_runs_diverged_is_not_recommended():
    results = scores_table({"a": {"tuned": 0.9}, "b": {"tuned": 0.6}})
    results.loc[0, "status"] = "diverged"
    assert "diverged or failed, so do not rely on it" in verdict(results)


def spread_by(repeat=0.0, seed=0.0, test=0.0):
    """Three repeats of two seeds, with a lead of one point and these sources of noise."""
    results = scores_table({"mine": {"tuned": 0.71}, "a": {"tuned": 0.70}}, 2, 0, repeats=3)
    noise = repeat * np.repeat([-1, 0, 1], 2) + seed * np.array([-1, 0.5, -1, 1, -0.5, 1])
    results["score"] += np.r_[noise, np.zeros(6)]
    (found,) = findings(results)
    tested = blocks.Tested(errors={"mine": np.array([test]), "a": np.zeros(1)})
    arms = [replace(found.last, tested=tested)]
    return replace(found, block=replace(found.block, arms=arms))


@pytest.mark.parametrize(
    ("noise", "more"),
    [({"repeat": 0.02}, "repeats"), ({"seed": 0.04}, "seeds"), ({"test": 0.03}, "images")],
)
def test_the_advice_names_what_limits_the_comparison(noise, more):
    assert spread_by(**noise).to_settle["more"].tolist() == [more]


def test_the_test_sets_error_is_added_in_squares_and_decides_with_the_interval():
    row = spread_by(repeat=0.002, test=0.01).focus.iloc[0]
    assert row["high"] - row["lead"] == pytest.approx(np.hypot(4.303 * 0.002 / 3**0.5, 0.0196), 0.2)
    assert (row["low"] < 0, row["clear"], row["p"] > 0.05) == (True, False, True)
    assert spread_by(repeat=0.002).focus["clear"].item()


def test_seeds_are_never_advised_for_one_search():
    results = scores_table({"mine": {"tuned": 0.71}, "a": {"tuned": 0.70}}, sd=0.03)
    assert findings(results)[0].to_settle["more"].tolist() == ["repeats"]


def test_methods_tie_only_if_the_interval_lies_within_the_margin():
    truth = {"mine": {"tuned": 0.7}, "a": {"tuned": 0.7}}
    assert "mine ties with a" in verdict(scores_table(truth, sd=0.004, repeats=3), "mine")
    assert "mine cannot be told apart from a" in verdict(
        scores_table(truth, sd=0.1, repeats=3), "mine"
    )
