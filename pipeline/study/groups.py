"""Who counts as one patient: those who share an id, and those who share a photograph."""

from collections import defaultdict
from collections.abc import Collection, Iterable

from scipy.cluster.hierarchy import DisjointSet

from pipeline.study.photographs import Photograph


def identical_photographs(photographs: Iterable[Photograph]) -> list[list[Photograph]]:
    """Sets of files with the very same pixels."""
    by_pixels = defaultdict(list)
    for photograph in photographs:
        if photograph.fingerprint:
            by_pixels[photograph.fingerprint].append(photograph)
    return [copies for copies in by_pixels.values() if len(copies) > 1]


def patient_groups(photographs: Collection[Photograph], copies: Iterable[list[Photograph]]) -> dict[str, str]:
    """Each photograph's group: the unit of splits and of intervals. It is named after its first image id."""
    linked = DisjointSet(photograph.id for photograph in photographs)
    first_of_patient: dict[tuple[str, ...], str] = {}
    for photograph in photographs:
        linked.merge(photograph.id, first_of_patient.setdefault(photograph.patient_key, photograph.id))
    for first, *others in copies:
        for other in others:
            linked.merge(first.id, other.id)
    return {image_id: name for group in linked.subsets() for name in [min(group)] for image_id in group}
