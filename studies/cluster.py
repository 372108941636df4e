"""Starts a Ray that sends nothing off this machine, or joins a cluster."""

import contextlib
import logging
import math
import os
import secrets
import sys
import sysconfig
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch

from trainables.config import Precision
from trainables.data.readers.cache import cache_folder
from trainables.device import pick_device, settle_precision
from trainables.errors import InputError

ROOT = Path(__file__).resolve().parent.parent
CODE = ("analysis", "search_spaces", "studies", "trainables", "evenhand.py")
QUIET: dict[str, Any] = {"log_to_driver": False, "logging_level": logging.CRITICAL}

NO_CALLS_HOME = {"RAY_USAGE_STATS_ENABLED": "0", "RAY_USAGE_STATS_REPORT_URL": ""}


@contextlib.contextmanager
def environment(values: dict[str, str]) -> Iterator[None]:
    before = {name: os.environ.get(name) for name in values}
    os.environ.update(values)
    try:
        yield
    finally:
        for name, value in before.items():
            if value is None:
                os.environ.pop(name, None)
            else:
                os.environ[name] = value


def local_environment() -> dict[str, str]:
    # Unless its HOME has this file, Ray asks three cloud metadata addresses where it runs.
    home = cache_folder().absolute() / "ray-home"
    home.mkdir(mode=0o700, parents=True, exist_ok=True)
    token = home / ".ray" / "auth_token"
    token.parent.mkdir(mode=0o700, exist_ok=True)
    with contextlib.suppress(FileExistsError):  # Ray would make one too, and announce it
        token.touch(mode=0o600, exist_ok=False)
        token.write_text(secrets.token_hex(32))
    (home / "ray_bootstrap_config.yaml").write_text("{}\n")
    paths = [os.environ.get("PYTHONPATH")]
    if Path(sysconfig.get_path("purelib")).resolve() != ROOT:
        paths.insert(0, str(ROOT))
    return NO_CALLS_HOME | {
        "HOME": str(home),
        "PYTHONUSERBASE": sysconfig.get_config_var("userbase"),  # else it would follow HOME
        "PYTHONPATH": os.pathsep.join(filter(None, paths)),
        "EVENHAND_CACHE": str(cache_folder().absolute()),
        "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # listen on loopback only
    }


def chosen_address(given: str | None) -> str | None:
    """None stands for a Ray of our own on this machine."""
    address = given or os.environ.get("RAY_ADDRESS") or "local"
    return None if address == "local" else address


def is_connected() -> bool:
    return "ray" in sys.modules and sys.modules["ray"].is_initialized()


@contextlib.contextmanager
def connected(address: str | None, cpus: int | None = None) -> Iterator[None]:
    """A Ray that the caller has started already is used as it is, and left running."""
    if is_connected():
        yield
        return
    with environment(NO_CALLS_HOME if address else local_environment()):
        import ray

        try:
            # Ray puts the working directory on its workers' import path, before our packages.
            with contextlib.chdir(ROOT / "studies" / "builtin"):
                _join(address) if address else _start(cpus)
            yield
        finally:
            ray.shutdown()


def _start(cpus: int | None) -> None:
    import ray
    from ray._private import ray_constants

    ray_constants.ENABLE_RAY_CLUSTER = False  # in case Ray was imported before the variable was set
    options: dict[str, Any] = {"include_dashboard": False, "object_store_memory": 200 << 20}
    ray.init("local", num_cpus=cpus, **options, **QUIET)


def _join(address: str) -> None:
    import ray

    if "://" in address:
        raise InputError(
            f"The driver must run on a node of the cluster, so '{address}' cannot be used. Give "
            "the head's HOST:PORT or `auto` there, or use `ray job submit`."
        )
    code = {"py_modules": [str(ROOT / name) for name in CODE], "excludes": ["__pycache__"]}
    try:
        ray.init(address, runtime_env=code, **QUIET)
    except (ray.exceptions.AuthenticationError, ConnectionError, RuntimeError, ValueError) as error:
        if isinstance(error, ray.exceptions.AuthenticationError) or "token" in str(error).lower():
            raise InputError(
                f"The cluster at {address} needs its authentication token. Copy the head's "
                "~/.ray/auth_token here, or set RAY_AUTH_TOKEN."
            ) from None
        raise InputError(f"Cannot join the Ray cluster at {address}: {error}") from None


@dataclass(frozen=True)
class Request:
    """What one run reserves."""

    cpus: int
    gpus: float

    @classmethod
    def on_cluster(cls, cpus: int, gpus: float | None, wait: bool) -> "Request":
        nodes = _nodes()
        if gpus is None:
            gpus = 1 if any(node.get("GPU") for node in nodes) else 0
        request = cls(cpus, gpus)
        if not (request.slots() or wait):
            offers = sorted(
                {f"{n.get('CPU', 0):g} CPUs and {n.get('GPU', 0):g} GPUs" for n in nodes}
            )
            raise InputError(
                f"A run asks for {cpus} CPUs and {gpus:g} GPUs, and no node has that "
                f"(they have {'; '.join(offers)}). Lower `threads` or `gpus_per_run` or, if the "
                "cluster grows on demand, give --wait-for-nodes and --workers."
            )
        return request

    def slots(self) -> int:
        """How many runs the nodes that are alive now can hold."""
        return sum(self.slots_on(node) for node in _nodes())

    def slots_on(self, node: dict[str, float]) -> int:
        by_cpus = int(node.get("CPU", 0) // self.cpus)
        if not self.gpus:
            return by_cpus
        return min(by_cpus, int(node.get("GPU", 0)) * math.floor(1 / self.gpus + 1e-6))

    def on_worker(self, function: Callable[..., Any], *arguments: Any) -> Any:
        """Call where a run would train, since the driver's own hardware may differ."""
        import ray

        task = ray.remote(num_cpus=self.cpus, num_gpus=self.gpus)(function)
        return ray.get(task.remote(*arguments))

    @property
    def cpu_only(self) -> bool:
        return not self.gpus and any(node.get("GPU") for node in _nodes())


def local_slots(cpus: int, gpus: float | None) -> int:
    here: dict[str, float] = {"CPU": os.cpu_count() or 1, "GPU": torch.cuda.device_count()}
    return Request(cpus, min(1, here["GPU"]) if gpus is None else gpus).slots_on(here)


def hardware(precision: Precision, cpu_only: bool) -> tuple[Precision, str]:
    device = pick_device(cpu_only)
    return settle_precision(precision, device), device.type


def _nodes() -> list[dict[str, float]]:
    import ray

    return [node["Resources"] for node in ray.nodes() if node["Alive"]]
