"""`plan`: what a study will cost, from a few timed steps of each method."""

import math
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from rich.console import Console
from rich.filesize import decimal

from evenhand.studies.cli import terminal
from evenhand.studies.cli.forecast import Forecast
from evenhand.studies.config.preparation import prepare
from evenhand.studies.config.study_file import name_code
from evenhand.studies.execution import cluster
from evenhand.studies.execution.estimate import Estimate
from evenhand.studies.execution.executor import Placement
from evenhand.studies.execution.memory import gpu_share
from evenhand.studies.results.admission import stored_manifest
from evenhand.studies.results.inheritance import open_study
from evenhand.studies.results.unbundle import is_bundle
from evenhand.studies.search.samplers.registry import make_sampler
from evenhand.trainables.errors import InputError


def plan_study(
    study: str | Path,
    out: Path | None,
    changes: Mapping[str, Any],
    address: str | None,
    workers: int | None,
) -> Estimate:
    if is_bundle(study):
        raise InputError(
            "`plan` takes no bundle. Start it with `run`, and then plan its study.yaml."
        )
    name_code(study, changes)
    loaded, folder = open_study(study, out, changes)
    make_sampler(loaded.search)  # a faulty one is refused here too
    console, prepared = terminal.new_console(), prepare(loaded)
    stored_manifest(folder, prepared)
    terminal.print_prepared(prepared, console)
    terminal.print_budget(prepared, console)
    placement = Placement(cluster.chosen_address(address), workers)
    forecast = Forecast(prepared, folder, placement, with_memory=True)
    done = forecast.done(prepared)
    estimate = forecast.estimate(prepared, done)
    if done:
        console.print(f"\n{done.total():,} runs are in {folder} already, and count as done.")
    if estimate.runs:
        _print_estimate(estimate, forecast, console)
    else:
        console.print("Nothing is left to train.")
    if done and (folder / "results.csv").exists():
        terminal.print_open_comparisons(folder, console)
    return estimate


def _print_estimate(estimate: Estimate, forecast: Forecast, console: Console) -> None:
    busy, wall = forecast.busy(estimate), forecast.seconds(estimate)
    hardware = f"{forecast.device}, {forecast.compute.precision}"
    hours = estimate.device_seconds / 3600
    if estimate.encoding_seconds:
        once = _duration(estimate.encoding_seconds / busy)
        console.print(
            f"\nEncoding the images takes about {once} of the time below, and is done once."
        )
    console.print(
        f"\nRuns:    up to {estimate.runs:,}\n"
        f"Compute: about {hours:.3g} device hours ({hardware})\n"
        f"Time:    about {_duration(wall)}, with {busy} at a time\n"
        f"Disk:    about {decimal(estimate.disk_bytes)}\n"
        f"Workers: the searches can keep up to {estimate.most_workers} busy"
    )
    _print_memory(forecast, console)


def _print_memory(forecast: Forecast, console: Console) -> None:
    needs, capacity = forecast.memory, forecast.gpu_bytes
    by_need: dict[int, dict[str, None]] = {}
    for cell, need in needs.items():
        by_need.setdefault(math.ceil(need / 1e9), {})[cell.spec.name] = None
    console.print(f"Memory:  on a GPU, in {forecast.compute.precision}, a run needs about")
    for gigabytes, names in sorted(by_need.items(), reverse=True):
        console.print(f"  {gigabytes:>4} GB for {', '.join(names)}")
    if 0 < capacity < max(needs.values()):
        console.print(
            f"Warning: the GPU has {capacity / 1e9:.0f} GB. Lower `recipe.batch_size`, or leave "
            "out the methods that need more.",
            style="yellow",
        )
    elif capacity:
        console.print(f"  `gpus_per_run: auto` is {gpu_share(needs, capacity):g} on this GPU.")


def _duration(seconds: float) -> str:
    if seconds < 5400:
        return f"{seconds / 60:.1f} minutes"
    return f"{seconds / 3600:.1f} hours" if seconds < 200_000 else f"{seconds / 86400:.1f} days"
