"""The order in which a sample's photographs are graded. It is drawn once, stored, and only ever extended.

Each batch is a random part of the sample. Every reader grades the batches in the same order, and the patients
of a batch in a random order of their own. So whenever grading stops, the patients whom everyone has graded are a random
subsample of those drawn, and few grades lack the other reader's.
"""

import math
import random
from collections.abc import Sequence

from pipeline.store.grades import GradedPhotograph, GradeStore, Panel

REPEATED_SHARE = 0.05
MOST_REPEATS = 40
LEAST_GAP = 30  # photographs between one and its repeat, or half the list where that is fewer


def enrol(
    store: GradeStore, photographs: Sequence[GradedPhotograph], panel: Panel, rng: random.Random | None = None
) -> None:
    """Adds the photographs and people that the store lacks."""
    rng = rng or random.Random()
    known = {photograph.image_id for photograph in store.photographs()}
    store.add_photographs(new for new in photographs if new.image_id not in known)
    store.set_panel(panel)
    for name in panel.names:
        listed = {shown.image_id for shown in store.presentations(name)}
        order = _reader_order([new for new in store.photographs() if new.image_id not in listed], rng)
        is_reader = name != panel.adjudicator
        store.add_presentations(name, _with_repeats(order, rng) if is_reader else [(key, False) for key in order])


def _reader_order(photographs: Sequence[GradedPhotograph], rng: random.Random) -> list[str]:
    """A patient's photographs follow one another, so that a reader who stops leaves at most one patient half graded."""
    turns = {photograph.patient: rng.random() for photograph in photographs}
    order = sorted(photographs, key=lambda photograph: (photograph.batch, turns[photograph.patient], rng.random()))
    return [photograph.image_id for photograph in order]


def _with_repeats(order: Sequence[str], rng: random.Random) -> list[tuple[str, bool]]:
    gap = min(LEAST_GAP, len(order) // 2)
    count = min(MOST_REPEATS, math.ceil(REPEATED_SHARE * len(order))) if gap else 0
    places = [(place, False, image_id) for place, image_id in enumerate(order)]
    for place in rng.sample(range(len(order) - gap), count):
        places.append((rng.randrange(place + gap, len(order)), True, order[place]))
    return [(image_id, is_repeat) for _, is_repeat, image_id in sorted(places)]
