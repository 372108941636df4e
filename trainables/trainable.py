"""The one trainable function: any method on any backbone. Only this module touches Ray."""

import json
from functools import lru_cache
from typing import Any

from ray import tune

from trainables.config import RunConfig
from trainables.job import perform
from trainables.job_files import Exchange, StoreError
from trainables.loop import Training
from trainables.materials import Materials
from trainables.standalone import load_materials, train_with_parent


def trainable(config: dict[str, Any], exchange: Exchange | None = None) -> None:
    """Train a configuration, as `evenhand.configuration` makes one, in any `ray.tune.Tuner`.

    Each epoch reports `objective`: the task's metric under its checkpoint rule, on validation
    data, to be maximised. The last report adds `status`. A diverged run's objective is 0.
    The test split is never scored. `exchange` is for a study's own driver.
    """
    if exchange is not None:
        return _perform_for_study(config, exchange)
    run = RunConfig.from_dict(config)

    def report(training: Training) -> None:
        if training.config is run:  # not its parent's epochs
            tune.report({**training.history.curve[-1], "objective": training.objective()})

    shared = {**run.to_dict(), "method": {"parts": ()}, "recipe": {}, "parent": None, "seed": 0}
    outcome = train_with_parent(run, _materials(json.dumps(shared)), report)
    objective = 0.0 if outcome.status == "diverged" else outcome.objective
    return tune.report({**outcome.curve[-1], "objective": objective, "status": outcome.status})


def _perform_for_study(config: dict[str, Any], exchange: Exchange) -> None:
    # As JSON, since Tune would copy and flatten a nested result several times over.
    try:
        record = perform(config["job"], exchange, lambda c: tune.report({"curve": json.dumps(c)}))
    except StoreError as error:
        return tune.report({"store_error": str(error)})
    tune.report({"record": json.dumps(record)})
    if record["status"] == "failed" and record["device"] == "cuda":
        # Some CUDA errors spoil the process for good. Raising makes Tune replace it.
        raise RuntimeError("This worker retires after a failed run.")
    return None


@lru_cache(maxsize=1)
def _materials(shared: str) -> Materials:
    # A study's workers get their data ready-made, and start faster without the readers.
    from trainables.data.task import load_task

    config = RunConfig.from_dict(json.loads(shared))
    return load_materials(config, load_task(config.task)[0], final=False)
