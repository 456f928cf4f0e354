"""The order in which a sample's photographs are graded. It is drawn once, stored, and only ever extended.

Patients are put in one random order and cut into blocks. Every reader grades the blocks in that order, and the patients
of a block in a random order of their own. So whenever grading stops, the patients whom everyone has graded are a random
subsample of those drawn, and few grades lack the other reader's.
"""

import math
import random
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

from pipeline.store.grades import GradedPhotograph, GradeStore, Panel

PATIENTS_IN_A_BLOCK = 25
REPEATED_SHARE = 0.05
MOST_REPEATS = 40
LEAST_GAP = 30  # photographs between one and its repeat, or half the list where that is fewer


def enrol(
    store: GradeStore, photographs: Sequence[GradedPhotograph], panel: Panel, rng: random.Random | None = None
) -> None:
    """Adds the photographs and people that the store lacks. The `block` of a given photograph is ignored."""
    rng = rng or random.Random()
    stored = store.photographs()
    known = {photograph.image_id for photograph in stored}
    first_block = stored[-1].block + 1 if stored else 0
    patients = _shuffled_patients([new for new in photographs if new.image_id not in known], rng)
    store.add_photographs(
        replace(photograph, block=first_block + place // PATIENTS_IN_A_BLOCK)
        for place, patient in enumerate(patients)
        for photograph in patient
    )
    store.set_panel(panel)
    for name in filter(None, (*panel.readers, panel.adjudicator)):
        listed = {shown.image_id for shown in store.presentations(name)}
        order = _reader_order([new for new in store.photographs() if new.image_id not in listed], rng)
        is_reader = name != panel.adjudicator
        store.add_presentations(name, _with_repeats(order, rng) if is_reader else [(key, False) for key in order])


def _shuffled_patients(photographs: Sequence[GradedPhotograph], rng: random.Random) -> list[list[GradedPhotograph]]:
    by_patient = defaultdict(list)
    for photograph in rng.sample(photographs, len(photographs)):
        by_patient[photograph.patient].append(photograph)
    # Shuffled again, since a patient with more photographs tends to be met earlier.
    return rng.sample(list(by_patient.values()), len(by_patient))


def _reader_order(photographs: Sequence[GradedPhotograph], rng: random.Random) -> list[str]:
    blocks = defaultdict(list)
    for photograph in photographs:
        blocks[photograph.block].append(photograph)
    patients = (patient for block in blocks.values() for patient in _shuffled_patients(block, rng))
    return [photograph.image_id for patient in patients for photograph in patient]


def _with_repeats(order: Sequence[str], rng: random.Random) -> list[tuple[str, bool]]:
    gap = min(LEAST_GAP, len(order) // 2)
    count = min(MOST_REPEATS, math.ceil(REPEATED_SHARE * len(order))) if gap else 0
    places = [(place, False, image_id) for place, image_id in enumerate(order)]
    for place in rng.sample(range(len(order) - gap), count):
        places.append((rng.randrange(place + gap, len(order)), True, order[place]))
    return [(image_id, is_repeat) for _, is_repeat, image_id in sorted(places)]
