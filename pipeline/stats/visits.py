"""From photographs to patients, so that more photographs or more visits are not more chances to be referred.

A screening is one visit with one photograph of each eye, and it ends in a referral if either photograph does. A patient
counts once, with the mean outcome of all such screenings that their photographs allow.
"""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from pipeline.core.arrays import Flags, Floats, Integers

UNKNOWN_EYE = -1
# At the 1% level, so that a chance difference seldom moves a rate away from the plain count.
_CLEAR_DEVIATE = 2.576


@dataclass(frozen=True)
class Visits:
    """An entry for each patient and label. A patient whose label changes between visits has two, of half the weight."""

    glaucoma: Flags
    patients: Integers
    weights: Floats
    both_eyes: Flags  # whether the entry's visits have two eyes
    _photographs: Integers  # Without a visit column, an eye's photograph can serve both of a patient's labels.
    _eye_of_photograph: Integers
    _visit_of_eye: Integers
    _entry_of_visit: Integers
    _is_pool: Flags  # by eye: photographs of unknown eyes, of which any two stand for the two eyes
    _has_the_label: Flags  # by eye: false for the healthy eye of a patient with glaucoma
    _one_eye_share: Floats  # by entry; see `_equalising`

    @classmethod
    def of(
        cls,
        glaucoma: Flags,
        patients: Integers,
        eyes: Integers | None = None,
        visits: Integers | None = None,
        patient_weights: Floats | None = None,
    ) -> Self:
        """Each argument has a value for each photograph. `eyes` are 0, 1 or UNKNOWN_EYE, and `visits` count from 0."""
        visit = patients if visits is None else _numbered(patients * (visits.max(initial=0) + 1) + visits)
        eyes = np.full(len(patients), UNKNOWN_EYE) if eyes is None else eyes
        unknown = _any_in(visit, eyes == UNKNOWN_EYE)
        side = np.where(unknown, glaucoma, eyes)  # Where the eyes are unknown, two labels mean two eyes.
        eye = 2 * visit + side
        pooled = unknown & ~(_any_in(visit, glaucoma) & _any_in(visit, ~glaucoma))
        # An eye with both labels was photographed at two visits, whether or not a column says so.
        at_glaucoma = _any_in(visit, glaucoma) & (glaucoma | ~_any_in(eye, glaucoma))
        at_normal = ~glaucoma & ~_any_in(visit, ~_any_in(eye, ~glaucoma))
        used = np.concatenate([np.flatnonzero(at_glaucoma), np.flatnonzero(at_normal)])
        label = np.arange(len(used)) < at_glaucoma.sum()
        visit, entry = 2 * visit[used] + label, 2 * patients[used] + label
        two_eyes = np.where(
            pooled[used],
            np.bincount(visit)[visit] > 1,
            _any_in(visit, side[used] == 0) & _any_in(visit, side[used] == 1),
        )
        # A visit with one eye gives way to one with both, and the healthy eye alone does not make a patient normal.
        complete = two_eyes | ~np.where(label, _any_in(entry, two_eyes), _any_in(patients[used], two_eyes))
        used, label, visit, entry, two_eyes = (column[complete] for column in (used, label, visit, entry, two_eyes))
        _, first_of_eye, eye = np.unique(2 * visit + side[used], return_index=True, return_inverse=True)
        _, first_of_visit, visit = np.unique(visit, return_index=True, return_inverse=True)
        _, first_of_entry, entry = np.unique(entry, return_index=True, return_inverse=True)
        entry_patients = patients[used][first_of_entry]
        weights = 1 / np.bincount(entry_patients)[entry_patients]
        entry_labels, both_eyes = label[first_of_entry].astype(bool), two_eyes[first_of_entry]
        sampled = weights if patient_weights is None else weights * patient_weights[used][first_of_entry]
        return cls(
            entry_labels,
            entry_patients,
            weights,
            both_eyes,
            used,
            eye,
            visit[first_of_eye],
            entry[first_of_visit],
            pooled[used][first_of_eye],
            (glaucoma[used] == label)[first_of_eye],
            _equalising(entry_labels, both_eyes, sampled),
        )

    def chance(self, flagged: Flags) -> Floats:
        """For each entry, the chance that a screening includes one of the `flagged` photographs."""
        count = np.bincount(self._eye_of_photograph)
        clear = np.bincount(self._eye_of_photograph, ~flagged[self._photographs])
        second_is_clear = np.where(self._is_pool & (count > 1), (clear - 1).clip(0) / (count - 1).clip(1), 1)
        visit_is_clear = np.ones(len(self._entry_of_visit))
        np.multiply.at(visit_is_clear, self._visit_of_eye, clear / count * second_is_clear)
        by_either_eye = 1 - _mean_in(self._entry_of_visit, visit_is_clear)
        if not self._one_eye_share.any():
            return by_either_eye
        one_is_clear = _mean_in(self._visit_of_eye[self._has_the_label], (clear / count)[self._has_the_label])
        by_one_eye = 1 - _mean_in(self._entry_of_visit, one_is_clear)
        return by_either_eye + self._one_eye_share * (by_one_eye - by_either_eye)

    def count(self, flagged: Flags) -> Integers:
        """Each entry's number of `flagged` photographs. One that serves two entries counts for the first."""
        photographs, entries = self._photographs_and_first_entries
        return np.bincount(entries, flagged[photographs], len(self.patients)).astype(int)

    @cached_property
    def _photographs_and_first_entries(self) -> tuple[Integers, Integers]:
        photographs, first = np.unique(self._photographs, return_index=True)
        return photographs, self._entry_of_visit[self._visit_of_eye[self._eye_of_photograph[first]]]

    @property
    def averaged(self) -> bool:
        """Whether any patient has more photographs than one screening takes."""
        return len(self._photographs) > (1 + self.both_eyes).sum() or bool((self.weights < 1).any())

    @property
    def eyes_assumed(self) -> bool:
        """Whether any visit has more than two photographs of unknown eyes."""
        return bool((self._is_pool & (np.bincount(self._eye_of_photograph) > 2)).any())

    @property
    def equalised(self) -> bool:
        return bool(self._one_eye_share.any())


def _equalising(glaucoma: Flags, both_eyes: Flags, weights: Floats) -> Floats:
    """For each entry, the share of its weight that is screened by one eye alone.

    It is 0 unless one label clearly has both eyes photographed more often, which would give that label more chances.
    That label's patients with both eyes then count by one eye as often as brings the two labels level.
    """
    none = np.zeros(len(glaucoma))
    if glaucoma.all() or not glaucoma.any():
        return none
    labels = (glaucoma, ~glaucoma)
    shares = [float(np.average(both_eyes[label], weights=weights[label])) for label in labels]
    sizes = [weights[label].sum() ** 2 / (weights[label] ** 2).sum() for label in labels]
    overall = min(float(np.average(shares, weights=sizes)), 1.0)
    error = math.sqrt(overall * (1 - overall) * (1 / sizes[0] + 1 / sizes[1]))
    continuity = (1 / sizes[0] + 1 / sizes[1]) / 2
    if abs(shares[0] - shares[1]) - continuity <= _CLEAR_DEVIATE * error:
        return none
    return np.where(labels[int(np.argmax(shares))] & both_eyes, 1 - min(shares) / max(shares), 0.0)


def _numbered(keys: Integers) -> Integers:
    return np.unique(keys, return_inverse=True)[1]


def _any_in(groups: Integers, flags: Flags) -> Flags:
    """For each element, whether any element of its group is flagged."""
    return (np.bincount(groups, flags) > 0)[groups]


def _mean_in(groups: Integers, values: Floats) -> Floats:
    return np.bincount(groups, values) / np.bincount(groups)
