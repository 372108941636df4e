"""A study's store as plain values, for a migration to read and change."""

import contextlib
import json
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from typing import Any


class Stored:
    """Nothing is written here. `changed` gives the new content of each file that needs it."""

    def __init__(self, root: Path) -> None:
        self.root = root
        self.changed: dict[str, bytes] = {}

    @cached_property
    def index(self) -> list[dict[str, Any]]:
        """Empty if it is missing or damaged. The next `run` then rebuilds it."""
        with contextlib.suppress(OSError, ValueError):
            return list(map(json.loads, (self.root / "index.jsonl").read_bytes().split(b"\n")[:-1]))
        return []

    def save_index(self) -> None:
        if self.index:
            self.changed["index.jsonl"] = "".join(f"{json.dumps(e)}\n" for e in self.index).encode()

    def record(self, key: str) -> dict[str, Any]:
        """Empty if it is missing or damaged."""
        with contextlib.suppress(OSError, ValueError):
            return json.loads((self.root / f"runs/{key[:2]}/{key}.json").read_bytes())
        return {}

    def records(self) -> Iterator[dict[str, Any]]:
        return (
            self.record(path.stem) for path in sorted(self.root.glob(f"runs/*/{'?' * 24}.json"))
        )
