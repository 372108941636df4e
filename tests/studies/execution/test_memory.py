from contextlib import suppress
from unittest import mock

import pytest

from evenhand import InputError, plan
from evenhand.studies.config.preparation import prepare
from evenhand.studies.config.study_file import load_study
from evenhand.studies.execution import memory
from evenhand.studies.execution.executor import Placement, RayExecutor
from evenhand.studies.execution.resources import Hardware, RunResources
from evenhand.studies.results.folder import read_manifest
from evenhand.trainables.config import Compute
from evenhand.trainables.records import RunRecord
from tests.studies.support import InlineStudy, assert_same_tables, pretend, write_study

# The first layer keeps its input, and the ReLU its result. The rest keep a few numbers.
WIDE = """from torch import nn
def build():
    return nn.Sequential(nn.Conv2d(3, 61, 1), nn.ReLU(), nn.AdaptiveAvgPool2d(1), nn.Flatten())
"""
NOISY = {"data": "cells.npz", "noise": {"kind": "symmetric", "rate": 0.2}}
PER_IMAGE = 4 * 16 * 16 * (3 + 61)


@pytest.fixture(autouse=True)
def small_evaluation_batches(monkeypatch):
    monkeypatch.setitem(memory.EVALUATION_PIXELS, "cuda", 16 * 16 * 64)


def here(function, *arguments):
    return function(*arguments)


def wide_study(folder, **keys):
    (folder / "wide.py").write_text(WIDE)
    study = {"backbones": [{"model": "wide.py", "input_size": 16}], "recipe": {"batch_size": 4096}}
    return prepare(load_study(write_study(folder, **study | keys)))


def test_the_estimate_is_what_the_layers_keep_and_two_networks_need_twice_that(tmp_path):
    prepared = wide_study(tmp_path, methods=["erm", "jocor"], tasks={"t": NOISY})
    needs = memory.needed_bytes(prepared, Compute(precision="float32"), True, here).values()
    per_image = [(need.plain - memory.PROCESS_BYTES) / memory.HEADROOM / 4096 for need in needs]
    assert per_image == pytest.approx([PER_IMAGE, 2 * PER_IMAGE], rel=0.1)


@pytest.mark.parametrize(("gigabytes", "runs"), [(1, 1), (4.2, 3), (80, 8)])
def test_auto_puts_as_many_runs_on_a_gpu_as_fit(tmp_path, gigabytes, runs):
    prepared = wide_study(tmp_path, methods=["erm"], gpus_per_run="Auto")  # 1.33 GB for each
    executor = RayExecutor(Placement(), 1, prepared.study.stated_gpus)
    executor.resources = RunResources(1, 1)
    with (
        mock.patch.object(RunResources, "on_worker", staticmethod(here)),
        mock.patch.object(memory, "gpu_bytes", lambda: int(gigabytes * 1e9)),
    ):
        executor.fit_memory(prepared, Compute(precision="float32"))
    assert executor.resources.slots_on({"CPU": 16, "GPU": 1}) == runs


def test_a_share_above_one_is_refused(tmp_path):
    with pytest.raises(InputError, match="gpus_per_run: Input should be less than or equal to 1"):
        load_study(write_study(tmp_path, gpus_per_run=2))


def test_a_search_waits_for_a_trial_that_ran_out_of_memory(tmp_path, capsys):
    study = write_study(tmp_path, methods=["erm"], search={"trials": 7})

    def short_of_memory(job, store):
        if job.config.recipe.lr > 1e-2:
            return RunRecord.failure("torch.OutOfMemoryError: CUDA out of memory.")
        return pretend(job, store)

    first = InlineStudy(study, tmp_path / "out", short_of_memory)
    assert first.result.failed and set(first.table("results")["arm"]) == {"fixed"}
    assert "ran out of GPU memory" in capsys.readouterr().out
    InlineStudy(study, tmp_path / "out")
    assert_same_tables(tmp_path / "out", InlineStudy(study, tmp_path / "calm").out)


def test_the_estimate_covers_a_second_phase_a_parent_evaluation_and_encoding(tmp_path, monkeypatch):
    def per_image(**keys):
        prepared = wide_study(tmp_path, tasks={"t": NOISY}, **keys)
        needs = memory.needed_bytes(prepared, Compute(precision="float32"), True, here)
        return [
            (n.plain - memory.PROCESS_BYTES) / memory.HEADROOM / PER_IMAGE for n in needs.values()
        ]

    assert per_image(methods=["dividemix"]) == pytest.approx([2 * 4096], rel=0.15)
    assert per_image(methods=["crt"])[-1] == pytest.approx(4096, rel=0.1)
    passing = memory.LIVE_RESULTS * 64 * 61 / 64
    for recipe in ({"batch_size": 8}, {"finetune": "head"}):
        assert per_image(methods=["erm"], recipe=recipe) == pytest.approx([passing], rel=0.05)


def test_runs_that_would_not_fit_recompute_their_activations(tmp_path):
    keys = {"backbones": [{"model": "resnet18", "weights": "random", "input_size": 16}]}
    prepared = wide_study(tmp_path, methods=["erm", "linear_probe"], **keys)
    compute = Compute(precision="float32")
    need, _ = memory.needed_bytes(prepared, compute, True, here).values()
    executor = RayExecutor(Placement(), 1, 1)
    executor.resources = RunResources(1, 1)
    with (
        mock.patch.object(RunResources, "on_worker", staticmethod(here)),
        mock.patch.object(memory, "gpu_bytes", lambda: need.plain - 1),
    ):
        executor.fit_memory(prepared, compute)
    assert need.least < need.plain
    assert executor._recomputing == {("resnet18", "erm")}


def test_a_folder_without_runs_has_not_settled_its_precision(tmp_path):
    study = write_study(tmp_path, methods=["erm"], precision="auto")
    for precision, stop in (("float32", 0), ("float16", None), ("float32", None)):
        hardware = Hardware(precision, "cpu", "any")
        with mock.patch.object(RayExecutor, "hardware", hardware), suppress(KeyboardInterrupt):
            InlineStudy(study, tmp_path / "out", stop_after=stop)
    assert read_manifest(tmp_path / "out").compute["precision"] == "float16"


def test_a_cluster_without_a_gpu_node_is_planned_if_it_may_grow(tmp_path, monkeypatch):
    asked = []

    def on_new_node(request, function, *arguments):
        asked.append(request.gpus)
        return function(*arguments)

    monkeypatch.setattr("evenhand.studies.execution.resources._nodes", lambda: [{"CPU": 4}])
    monkeypatch.setattr("evenhand.studies.execution.cluster.is_connected", lambda: True)
    monkeypatch.setattr(RunResources, "on_worker", on_new_node)
    study, where = write_study(tmp_path, methods=["erm"], gpus_per_run=1), {"address": "auto"}
    with pytest.raises(InputError, match="--wait-for-nodes"):
        plan(study, tmp_path / "out", **where)
    assert plan(study, tmp_path / "out", workers=8, wait_for_nodes=True, **where).runs
    assert {*asked} == {1}
