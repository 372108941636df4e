"""The baseline's study, as the Ray Tune tutorials would have it: one Tuner for each method.

python -m tests.benchmarks.baseline_study STUDY_FOLDER DATA.npz OUT.json

It repeats the trials of the Evenhand study in STUDY_FOLDER, so that both train the same things.
"""

import json
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import ray
import yaml
from ray import tune
from ray.tune.search.optuna import OptunaSearch


def trainable(config, data):
    from tests.benchmarks.baseline import train

    tune.report(train(config | config.get("chosen", {}), data))


def fit(space, data, **search):
    with tempfile.TemporaryDirectory() as scratch:
        return tune.Tuner(
            tune.with_parameters(trainable, data=data),
            param_space=space,
            tune_config=tune.TuneConfig(
                metric="objective", mode="max", reuse_actors=True, **search
            ),
            run_config=tune.RunConfig(storage_path=scratch, verbose=0),
        ).fit()


def main(folder, data_file, out):
    study, data = yaml.safe_load((folder / "study.yaml").read_text()), dict(np.load(data_file))
    shared = study["recipe"] | {"model": study["backbones"][0]["model"], "pretrained": True}
    ray.init(include_dashboard=False, object_store_memory=200 << 20, log_to_driver=False)
    finals = []
    for method, trials in pd.read_csv(folder / "trials.csv").groupby("method", sort=False):
        points = [json.loads(params) for params in trials["params"]]
        space = {name: tune.uniform(0, 1000) for name in points[0]}
        search = OptunaSearch(points_to_evaluate=points)
        fixed = shared | {"method": method, "seed": 1_000_000, "final": False}
        best = fit(
            fixed | space, data, search_alg=search, num_samples=len(points)
        ).get_best_result()
        for arm, values in {"fixed": points[0], "tuned": best.config}.items():
            chosen = {name: values[name] for name in space} | {"method": method, "arm": arm}
            finals += [chosen | {"seed": seed} for seed in range(study["seeds"])]
    results = fit(shared | {"final": True, "chosen": tune.grid_search(finals)}, data)
    out.write_text(
        json.dumps([r.config["chosen"] | {"score": r.metrics["score"]} for r in results])
    )


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
