"""How a method's validation score follows one of its own parameters."""

import pandas as pd

from evenhand.analysis.stats.inference import means


def sensitivity(runs: pd.DataFrame) -> pd.DataFrame:
    """By method and value: the mean and its interval over the repeats, or else over the seeds."""
    rows, keys = [], ["method", "parameter", "value"]
    for names, own in runs.dropna(subset="score").groupby(keys, sort=False):
        unit = "repeat" if own["repeat"].nunique() > 1 else "seed"
        score = means(own.groupby(unit)["score"].mean().to_numpy(float)[None])
        mean, margin = score.value[0], score.margin[0]
        rows.append(
            dict(zip(keys, names, strict=True))
            | {"mean": mean, "low": mean - margin, "high": mean + margin}
            | {"diverged": (own["status"] == "diverged").sum()}
            | {"used": ", ".join(dict.fromkeys(own["used"]))}
        )
    return pd.DataFrame(rows)
