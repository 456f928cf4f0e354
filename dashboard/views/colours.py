"""The colours of cohorts and models, the same in every figure."""

from collections.abc import Iterable
from itertools import cycle

# Okabe and Ito's colours, less black and yellow, which vanish on one theme or the other.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#8C7B5A")
GREY = "#8A8A8A"


def palette(names: Iterable[str]) -> dict[str, str]:
    """A model that is named after a cohort has that cohort's colour."""
    return dict(zip(dict.fromkeys(names), cycle(COLOURS), strict=False))
