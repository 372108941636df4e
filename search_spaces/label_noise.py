"""Methods for noisy labels."""

from search_spaces.ranges import Space
from search_spaces.shared import SELECTION

SPACES: dict[str, Space] = {
    "small_loss": SELECTION,
    "coteaching": SELECTION,
}
