"""Evenhand's trainable in a Tuner of your own.

docs/how-to/clusters.md says what a stock Ray sends off the machine.
"""

from ray import tune
from ray.tune.search.optuna import OptunaSearch

import evenhand

config = evenhand.configuration(
    "digits",
    "focal",
    "tiny",
    imbalance=10,
    recipe={"epochs": 3, "batch_size": 32, "augment": "none"},
)
config["recipe"]["lr"] = tune.loguniform(1e-3, 1e-2)
config["method"]["params"]["gamma"] = tune.uniform(0, 5)

search = tune.TuneConfig(
    metric="objective",
    mode="max",
    search_alg=OptunaSearch(seed=0),
    num_samples=3,
    max_concurrent_trials=1,
    reuse_actors=True,
)
best = (
    tune.Tuner(evenhand.trainable, param_space=config, tune_config=search).fit().get_best_result()
)
print("Best validation score:", best.metrics["objective"])
