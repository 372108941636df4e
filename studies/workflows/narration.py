"""Shows what the workflows log."""

import contextlib
import logging
from collections.abc import Callable, Iterator

LOGGER = logging.getLogger("evenhand")


class _Narrator(logging.Handler):
    def __init__(self, show: Callable[[str], object]) -> None:
        super().__init__()
        self._show = show

    def emit(self, record: logging.LogRecord) -> None:
        self._show("Warning: " * (record.levelno == logging.WARNING) + record.getMessage())


@contextlib.contextmanager
def narrated(quiet: bool = False, show: Callable[[str], object] = print) -> Iterator[None]:
    """Show each line that is logged. A quiet call leaves `logging` as it is, so warnings remain."""
    if quiet or any(isinstance(each, _Narrator) for each in LOGGER.handlers):
        yield
        return
    narrator, level, propagate = _Narrator(show), LOGGER.level, LOGGER.propagate
    LOGGER.addHandler(narrator)
    LOGGER.setLevel(logging.INFO)
    LOGGER.propagate = False  # or a program's own handler would show each line again
    try:
        yield
    finally:
        LOGGER.removeHandler(narrator)
        LOGGER.setLevel(level)
        LOGGER.propagate = propagate
