"""Training speed on this machine's device, beside the baseline. Needs neither Ray nor Optuna.

python -m tests.benchmarks.bench_device [--random-weights] [--compile]

On a GPU this is the GPU half of the benchmark. On a CPU it runs the same work, smaller.
"""

import multiprocessing
import resource
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from functools import cache

import numpy as np
import torch

from evenhand.trainables.backbones.encoders import starting_weights
from evenhand.trainables.backbones.factory import NetworkFactory
from evenhand.trainables.config import Backbone, Compute
from evenhand.trainables.training.context import RunContext
from evenhand.trainables.training.device import pick_device
from evenhand.trainables.training.loop import Trainer
from evenhand.trainables.training.steps import take_steps
from tests.benchmarks import baseline
from tests.support import make_config, make_split

ON_GPU = torch.cuda.is_available()
PRETRAINED = "--random-weights" not in sys.argv
SMALL = {"model": "resnet18.a1_in1k", "side": 28, "augment": "flips", "batch_size": 128}
LARGE = {
    "model": "resnet50.a1_in1k",
    "side": 224,
    "augment": "monica",
    "batch_size": 128 if ON_GPU else 16,
}
SMALL |= (
    {"images": 12_288, "epochs": 4, "trials": 8}
    if ON_GPU
    else {"images": 512, "epochs": 1, "trials": 2}
)
LARGE |= (
    {"images": 4096, "epochs": 2, "trials": 1}
    if ON_GPU
    else {"images": 64, "epochs": 1, "trials": 1}
)
TRIALS_PER_GPU = 4  # as with gpus_per_run: 0.25


@cache
def splits(images, side):
    return {
        "train": make_split([images // 4] * 4, 0, side=side),
        "val": make_split([images // 32] * 4, 1, side=side),
    }


@cache
def context(model, images, side):
    backbone = Backbone(model, "pretrained" if PRETRAINED else "random")
    weights, _ = starting_weights(backbone, (side, side))
    return RunContext(
        splits(images, side),
        tuple("abcd"),
        NetworkFactory(model, (side, side), weights, pick_device()),
    )


def our_training(work, compile=False):
    recipe = {key: work[key] for key in ("augment", "batch_size", "epochs")}
    config = make_config("erm", checkpoint="best_val", lr=3e-4, **recipe)
    config = replace(config, compute=Compute(compile=compile))
    return Trainer(config, context(work["model"], work["images"], work["side"]))


def ours(work):
    our_training(work).run()


def theirs(work):
    data = {}
    for name, split in splits(work["images"], work["side"]).items():
        data |= {f"{name}_images": split.pixels, f"{name}_labels": split.labels}
    fixed = {"method": "erm", "seed": 0, "lr": 3e-4, "weight_decay": 0, "final": False}
    baseline.train(work | fixed | {"pretrained": PRETRAINED}, data)


def timed_trials(train, work):
    """In a fresh process, after its imports and the making of its data."""
    torch.set_num_threads(1)
    splits(work["images"], work["side"])
    began = time.time()
    for _ in range(work["trials"]):
        train(work)
    return began, time.time(), resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e3


def in_processes(function, *arguments, count=1):
    with ProcessPoolExecutor(count, multiprocessing.get_context("spawn")) as pool:
        return [job.result() for job in [pool.submit(function, *arguments) for _ in range(count)]]


def side_by_side(work):
    """Seconds and peak megabytes: ours, then the baseline's."""
    figures = []
    for train, count in (
        (ours, TRIALS_PER_GPU if ON_GPU and work["trials"] > 1 else 1),
        (theirs, 1),
    ):
        share = work | {"trials": work["trials"] // count}
        began, ended, memory = zip(
            *in_processes(timed_trials, train, share, count=count), strict=True
        )
        figures.append((max(ended) - min(began), sum(memory)))
    return figures


def against_bare_step(work):
    """Images per second of whole epochs, and of the step alone on one ready batch."""
    training = our_training(work | {"images": work["images"] * 2})
    method, steps = training.method, 2 * work["images"] // work["batch_size"]
    batch = method.train_loader.batch(torch.arange(work["batch_size"]))

    def bare(_):
        method.train()
        for _ in range(steps):
            method.zero_grad()
            loss = method.step(batch)
        loss.item()

    seconds = {lambda _: take_steps([training.begin_epoch()]): [], bare: []}
    for _ in range(4):  # in turns, so that both meet the same machine
        for epoch, taken in seconds.items():
            began = time.perf_counter()
            epoch(0)
            taken.append(time.perf_counter() - began)
    return [2 * work["images"] / np.median(taken[1:]) for taken in seconds.values()]


def against_uncompiled(work):
    """Seconds of the first compiled epoch, and then of an epoch with and without `compile`."""
    seconds = {True: [], False: []}
    for _ in range(4):
        for compile, taken in seconds.items():
            training, began = our_training(work, compile), time.perf_counter()
            take_steps([training.begin_epoch()])
            taken.append(time.perf_counter() - began)
    return seconds[True][0], *(np.median(taken[1:]) for taken in seconds.values())


def compile_rows():
    for work in (SMALL, LARGE) if ON_GPU else (SMALL,):
        ((first, fast, slow),) = in_processes(against_uncompiled, work)
        name = f"an epoch of {work['model']} with `compile`, after {first:.0f} s of compiling"
        row(name, "", f"{fast:.2f} s", f"{slow:.2f} s (without)", f"{slow / fast:.2f}×")


def row(work, target, ours, theirs, result):
    print(f"| {work} | {target} | {ours} | {theirs} | {result} |", flush=True)


def memory_row(ours, theirs):
    row("its peak memory", "≤ 100%", f"{ours:.0f} MB", f"{theirs:.0f} MB", f"{ours / theirs:.0%}")


def main():
    device = torch.cuda.get_device_name() if ON_GPU else "CPU"
    for name, work, targets in (
        ("a set of trials, ResNet-18, 28 px", SMALL, ("", "10×")),
        ("one run, ResNet-50, 224 px, `monica`", LARGE, ("2×", "3×")),
    ):
        (fast, our_memory), (slow, their_memory) = side_by_side(work)
        row(
            f"{name}, {device}",
            targets[ON_GPU],
            f"{fast:.1f} s",
            f"{slow:.1f} s",
            f"{slow / fast:.2f}×",
        )
        memory_row(our_memory, their_memory)
        if not ON_GPU:
            row(f"{name}, H100", targets[1], "", "", "not measured")
    ((loop, bare),) = in_processes(against_bare_step, SMALL)
    row(
        "throughput against our bare step",
        "90%",
        f"{loop:.0f}/s",
        f"{bare:.0f}/s (bare)",
        f"{loop / bare:.0%}",
    )


if __name__ == "__main__":
    compile_rows() if "--compile" in sys.argv else main()
