"""`train`: from an exported configuration to a model."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from rich.console import Console

from evenhand.analysis.report.evaluation import CARD, PAGE, TABLE, evaluation_files, summary
from evenhand.analysis.stats.evaluation import Evaluation
from evenhand.studies.cli import terminal
from evenhand.studies.cli.evaluate import METRICS, calibrated_metrics, evaluation, write_metrics
from evenhand.studies.config.configurations import read_config
from evenhand.studies.config.files import write_bytes
from evenhand.studies.results.model_card import describe_model
from evenhand.studies.results.models import MODEL, WEIGHTS, Model
from evenhand.studies.results.tables import write_csv
from evenhand.trainables.backbones.factory import NetworkFactory
from evenhand.trainables.config import RunConfig, Task
from evenhand.trainables.data.dataset import Dataset
from evenhand.trainables.data.external import Seen
from evenhand.trainables.data.subgroups import subgroups_of
from evenhand.trainables.data.task import load_task
from evenhand.trainables.deployment.calibration import Calibration
from evenhand.trainables.errors import InputError
from evenhand.trainables.standalone import load_context, train_with_parent
from evenhand.trainables.training import loop
from evenhand.trainables.training.device import settle_precision
from evenhand.trainables.training.diagnostics import suspect_table

SUSPECTS = "suspects.csv"


def train(
    config: str | Path | Mapping[str, Any],
    out: str | Path,
    *,
    seed: int = 0,
    data: str | Path | Mapping[str, Any] | None = None,
    suspects: bool = False,
    threshold: Mapping[str, float] | None = None,
    prevalence: float | None = None,
    trust_code: bool = False,
    quiet: bool = False,
) -> dict[str, Any]:
    """Train one configuration without Ray, score it on its test split, and save the model.

    The model is calibrated on the validation split. Its folder also gets `evaluation.html` and
    `model_card.md`.

    Args:
        config: A file from a study's `best_configs/`, or what `configuration` returns.
        out: A folder for the model. No file in it is written over.
        seed: With the seed of one of the study's final runs, this repeats that run.
        data: Where the data is now, if it has moved since the study.
        suspects: Also write `suspects.csv`, which ranks the training labels by doubt.
        threshold: Replaces the task's, as in `{"sensitivity": 0.95}`.
        prevalence: Replaces the task's: the share of the disease for the predictive values.
        trust_code: Run a user's method that the file holds, though its own file is not here.
        quiet: Print nothing.

    Returns:
        The values of `metrics.json`. `score` is the task's metric on the test split, from 0 to 1.

    Raises:
        InputError: The configuration or its data is faulty, or `out` holds a model already.

    Example:
        >>> evenhand.train("results/blood/best_configs/lt100/tiny/erm.yaml", "model")["score"]
    """
    console, out = terminal.new_console(quiet), Path(out).expanduser()
    if seed < 0:
        raise InputError(f"The seed must be at least 0, not {seed}.")
    written = (MODEL, WEIGHTS, METRICS, SUSPECTS, PAGE, CARD, TABLE)
    if taken := [name for name in written if (out / name).exists()]:
        raise InputError(f"{out} holds a {taken[0]} already. Give a new --out.")
    run, studied = read_config(config, data, trust_code)
    run = replace(run, task=_with_decision(run.task, threshold, prevalence), seed=seed)
    metrics, said = train_model(run, studied, out, console, suspects)
    flag = "" if metrics["status"] == "ok" else f" ({metrics['status']})"
    console.print(f"Test {run.task.metric}: {100 * metrics['score']:.2f}%{flag}. Model: {out}")
    console.print(*said, f"See {out / PAGE} and {out / CARD}.", sep="\n")
    return metrics


def train_model(
    run: RunConfig, studied: dict[str, str], out: Path, console: Console, suspects: bool = False
) -> tuple[dict[str, Any], list[str]]:
    """The metrics, and sentences on them. `studied` has the fingerprints of the study's data."""
    dataset, _ = load_task(run.task)
    subgroups_of(dataset, run.task.subgroups)  # a wrong column is refused before training
    for sentence in (*dataset.steps, *dataset.warnings):
        console.print(sentence)
    context = load_context(run, dataset, final=True)
    found = dataset.fingerprints | {"weights": context.networks.weights_digest}
    if differing := [name for name in studied if studied[name] != found.get(name)]:
        what = ", ".join(differing)
        console.print(
            f"Warning: not as in the study, so scores will differ: {what}.", style="yellow"
        )
    device = context.networks.device
    precision = settle_precision(run.compute.precision, device)
    terminal.warn_of_slow_precision(precision, settle_precision("auto", device), console)
    run = replace(run, compute=replace(run.compute, precision=precision))
    context.untrained(run)  # a method that refuses does so before its parent trains
    out.mkdir(parents=True, exist_ok=True)

    outcome = train_with_parent(run, context, lambda now: _print_epoch(now, console), suspects)

    assert isinstance(context.networks, NetworkFactory)
    model = Model(outcome.method, run, dataset.preprocessing, context.networks)
    sets = _calibrate_and_save(model, dataset, out)
    if outcome.train_probs is not None:
        write_csv(
            suspect_table(dataset.train, outcome.train_probs, dataset.classes), out / SUSPECTS
        )
    metrics = {"status": outcome.status, "metric": run.task.metric, **outcome.metrics}
    metrics |= {"val_score": outcome.objective, "seed": run.seed, "seconds": outcome.seconds}
    said = [sentence for each in sets for sentence in summary(each)]
    return write_metrics(metrics | calibrated_metrics(sets[0]), out), said


def _with_decision(
    task: Task, threshold: Mapping[str, float] | None, prevalence: float | None
) -> Task:
    try:
        wanted = task.threshold if threshold is None else dict(threshold)
        return replace(
            task, threshold=wanted, prevalence=task.prevalence if prevalence is None else prevalence
        )
    except ValueError as error:
        raise InputError(f"{str(error).capitalize()}.") from None


def _calibrate_and_save(trained: Model, data: Dataset, out: Path) -> list[Evaluation]:
    model = trained.in_float32()
    logits = model.cached_logits(data.val)
    calibration = Calibration.fit(logits, data.val.labels, model.config.task, data.positive)
    replace(trained, calibration=calibration, seen=Seen.of(data)).save(out)
    model = replace(model, calibration=calibration)
    sets = [evaluation(model, "the test split", replace(data, warnings=()))]
    sets += [evaluation(model, f"the external set '{n}'", own) for n, own in data.external.items()]
    for name, content in evaluation_files(describe_model(model, data), sets, card=True).items():
        write_bytes(out / name, content)
    return sets


def _print_epoch(trainer: loop.Trainer, console: Console) -> None:
    row, method = trainer.history.curve[-1], trainer.method
    console.print(
        f"{method.name}, epoch {row.epoch} of {method.epochs}: loss {row.loss:.3f}, "
        f"validation {100 * row.val:.1f}%"
    )
