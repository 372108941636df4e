"""TensorBoard's view of a study: each run's curves, and the HParams table."""

import io
import json
import time
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from tensorboard.compat.proto.event_pb2 import Event
from tensorboard.compat.proto.summary_pb2 import Summary
from tensorboard.plugins.hparams import summary_v2 as hparams
from tensorboard.summary.writer.record_writer import RecordWriter

from studies.store import Entry, Record

EVENTS = "events.out.tfevents"
TAGS = {"loss": "train/loss", "val": "validation/score", "test": "test/score"}
NAMES = ("task", "backbone", "method")


class Boards:
    """A run's file grows while it trains, and gets its own name once it is complete."""

    def __init__(self, folder: Path) -> None:
        self._root = folder / "tensorboard"
        self._open: dict[str, list[Entry]] = {}
        self._epochs_written: dict[Path, int] = {}

    def declare(self, hyperparameters: Iterable[str]) -> None:
        """Unless told the columns, TensorBoard would guess them from some of the runs."""
        columns = [*NAMES, "arm", "status", *sorted(hyperparameters)]
        table = hparams.hparams_config_pb(
            [hparams.HParam(name) for name in columns],
            [hparams.Metric("objective"), hparams.Metric("test_score")],
        )
        self._root.mkdir(parents=True, exist_ok=True)
        (self._root / f"{EVENTS}.0.columns").write_bytes(_encode([(0, table)]))

    def expect(self, entry: Entry) -> None:
        self._open.setdefault(entry["run"], []).append(entry)

    def progress(self, key: str, curve: list[dict[str, Any]]) -> None:
        for entry in self._open.get(key, ()):
            self._write_curve(self._folder(entry), curve)

    def end(self, entry: Entry, record: Record) -> None:
        self._open.pop(entry["run"], None)
        folder = self._folder(entry)
        complete = folder / f"{EVENTS}.1.{entry['run']}"
        if record["status"] == "failed" or complete.exists():
            return
        self._write_curve(folder, record["curve"])
        del self._epochs_written[folder]
        values = {name: entry[name] for name in NAMES} | entry["params"]
        values |= {"arm": entry.get("arm", "search"), "status": record["status"]}
        plain = {
            k: v if isinstance(v, int | float | str) else json.dumps(v) for k, v in values.items()
        }
        scores = {"objective": record["objective"], "test_score": record["metrics"].get("score")}
        name = folder.relative_to(self._root).as_posix()
        row = hparams.hparams_pb(plain, trial_id=name)
        # A second file, since a running TensorBoard has its place in the first.
        unnamed = folder / "unfinished"
        unnamed.write_bytes(_encode([(0, row), (len(record["curve"]), _scalars(scores))]))
        unnamed.replace(complete)

    def _write_curve(self, folder: Path, curve: list[dict[str, Any]]) -> None:
        if folder not in self._epochs_written:
            folder.mkdir(parents=True, exist_ok=True)
            for stale in folder.glob(f"{EVENTS}.*"):  # of a run that this one replaces
                stale.unlink()
        written = self._epochs_written.get(folder, 0)
        rows = [
            (row["epoch"], _scalars({TAGS.get(k, k): v for k, v in row.items() if k != "epoch"}))
            for row in curve[written:]
        ]
        with (folder / f"{EVENTS}.0.curves").open("ab") as file:
            file.write(_encode(rows))
        self._epochs_written[folder] = max(written, len(curve))

    def _folder(self, entry: Entry) -> Path:
        if "arm" in entry:
            run = f"{entry['arm']}-{entry['seed']}"
        else:
            run = f"trial-{entry['trial']}" + f"-repeat-{entry['repeat']}" * (entry["repeat"] > 0)
        return self._root.joinpath(*(entry[name] for name in NAMES), run)


def _scalars(values: dict[str, float | None]) -> Summary:
    known = {tag: value for tag, value in values.items() if value is not None}
    return Summary(value=[Summary.Value(tag=tag, simple_value=v) for tag, v in known.items()])


def _encode(summaries: Iterable[tuple[int, Summary]]) -> bytes:
    buffer = io.BytesIO()
    writer = RecordWriter(buffer)
    for step, summary in summaries:
        writer.write(Event(wall_time=time.time(), step=step, summary=summary).SerializeToString())
    return buffer.getvalue()
