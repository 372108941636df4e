"""A whole study of head runs on cached features, beside as many bare torch loops.

python -m tests.benchmarks.bench_heads [--runs 1000] [--images HAM10000_FOLDER]

Without a folder it uses generated images in HAM10000's numbers, and a random projection to as many
features as DINOv2-small has. The runs cost the same. CPU seconds are fair on a busy machine too.
"""

import argparse
import contextlib
import math
import os
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
import psutil
import torch
import yaml

from evenhand.studies.config.preparation import prepare
from evenhand.studies.config.study_file import load_study
from evenhand.trainables.config import Compute, MethodConfig
from evenhand.trainables.standalone import load_context
from evenhand.trainables.training.loop import Trainer
from tests.benchmarks.bare_heads import BATCH_SIZE, EPOCHS
from tests.benchmarks.bench_device import row
from tests.studies.support import write_data

# Each trains for all its epochs. A derived method's runs would be cheaper than a bare loop.
METHODS = "erm rs rw focal cb balanced_softmax la vs lade ldam_drw"
RECIPE = {"finetune": "head", "augment": "none", "lr": 1e-3}
RECIPE |= {"epochs": EPOCHS, "batch_size": BATCH_SIZE}
SEEDS = 2
HAM10000 = (4694, 778, 769, 360, 228, 99, 80)
PROJECTION = """from torch import nn
def build():
    return nn.Sequential(nn.AdaptiveAvgPool2d(4), nn.Flatten(), nn.Linear(48, 384))
"""


@dataclass
class Cost:
    wall: float = 0
    cpu_by_process: dict = field(default_factory=dict)
    copies_of_features: float = 0  # the memory that all processes hold of them, over their size

    @property
    def cpu(self):
        return sum(self.cpu_by_process.values())


def measured(*arguments):
    cost, began, looked = Cost(), time.monotonic(), time.monotonic()
    with tempfile.TemporaryFile("w+") as log:
        process = psutil.Popen([sys.executable, *map(str, arguments)], stdout=log, stderr=log)
        while process.poll() is None:
            with contextlib.suppress(psutil.Error, OSError, subprocess.TimeoutExpired):
                family = [process, *process.children(recursive=True)]
                for member in family:
                    cost.cpu_by_process[member.pid] = sum(member.cpu_times()[:2])
                if time.monotonic() - looked > 20:
                    cost.copies_of_features = max(cost.copies_of_features, copies(family))
                    looked = time.monotonic()
                process.wait(0.5)
        log.seek(0)
        assert process.returncode == 0, log.read()
    return replace(cost, wall=time.monotonic() - began)


def copies(family):
    maps = [m for member in family for m in member.memory_maps() if m.path.endswith(".npy")]
    size = sum(Path(path).stat().st_size for path in {each.path for each in maps})
    return sum(each.pss for each in maps) / max(1, size)


def write_study(scratch, images, runs):
    """About `runs` runs: searches of about 20 trials, each with the final runs of three arms."""
    backbone = {"model": "facebook/dinov2-small", "input_size": 112}
    if images is None:
        images = write_data(scratch / "data.npz", HAM10000, held_out=200)
        (scratch / "projection.py").write_text(PROJECTION)
        backbone = "projection.py"
    methods = METHODS.split()[: max(2, runs // 25)]
    repeats = max(1, round(runs / len(methods) / 25))
    trials = max(1, math.ceil(runs / len(methods) / repeats) - 3 * SEEDS)
    study = {"tasks": {"t": {"data": str(images.absolute())}}, "image_size": 112}
    study |= {"methods": methods, "backbones": [backbone], "recipe": RECIPE, "seeds": SEEDS}
    study |= {"search": {"trials": trials, "repeats": repeats}, "redraw": False}
    (scratch / "study.yaml").write_text(yaml.safe_dump(study))
    return scratch / "study.yaml"


def cache_features(study, file):
    """Returns the CPU seconds that one run would take if it encoded its images at every step."""
    cell = prepare(load_study(study)).cells[0]
    config, data = cell.config({}, 0, Compute()), cell.task.data
    context = load_context(config, data, final=True)
    loaders = {name: context.loader_for(name, config) for name in context.splits}
    features = torch.cat([batch.images.features for batch in loaders["train"].plain_batches()])
    np.savez(file, features=features.numpy(), labels=data.train.labels)

    some = data.train.take(np.arange(BATCH_SIZE))
    context = replace(context, splits={"train": some, "val": some.take(np.arange(2))}, _loaders={})
    recipe = replace(config.recipe, finetune="full", epochs=1, stage2_features="augmented")
    uncached = replace(config, method=MethodConfig(("linear_probe",)), recipe=recipe)
    trainer, began = Trainer(uncached, context), time.process_time()
    trainer.run()
    return (time.process_time() - began) / BATCH_SIZE * EPOCHS * len(data.train)


def main(runs, images):
    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder)
        if images is None:
            os.environ["EVENHAND_CACHE"] = str(scratch / "cache")
        study = write_study(scratch, images, runs)
        uncached = cache_features(study, scratch / "features.npz")
        ours = measured("studies/run.py", "--study", study, "--out", scratch / "out")
        runs = len(list(scratch.glob("out/store/runs/*/*.json")))
        bare = measured("-m", "tests.benchmarks.bare_heads", scratch / "features.npz", runs)
    for name, mine, theirs in (
        (f"a study of {runs:,} head runs against bare loops", ours.wall, bare.wall),
        ("its CPU time, all processes", ours.cpu, bare.cpu),
    ):
        row(name, "≤ 150%", f"{mine:.0f} s", f"{theirs:.0f} s", f"{mine / theirs:.0%}")
    row("its copies of the features in memory", "1", f"{ours.copies_of_features:.2f}", "", "")
    if images:
        row(
            "one of its runs against the same without the cache, CPU time",
            "",
            f"{ours.cpu / runs:.2f} s",
            f"{uncached:.0f} s (one step, scaled)",
            f"{uncached * runs / ours.cpu:,.0f}×",
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("--runs", type=int, default=1000, help="head runs in the study")
    parser.add_argument("--images", type=Path, help="the HAM10000 folder")
    main(**vars(parser.parse_args()))
