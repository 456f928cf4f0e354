"""Who counts as one patient: those who share an id, and those who share a photograph."""

from collections.abc import Collection, Iterable

from scipy.cluster.hierarchy import DisjointSet

from pipeline.study.photographs import Photograph


def patient_groups(photographs: Collection[Photograph], copies: Iterable[list[Photograph]] = ()) -> dict[str, str]:
    """Each photograph's group: the unit of splits and of intervals. It is named after its first image id."""
    first_of_patient: dict[tuple[str, ...], str] = {}
    links = [(each.id, first_of_patient.setdefault(each.patient_key, each.id)) for each in photographs]
    links += [(first.id, other.id) for first, *others in copies for other in others]
    linked = DisjointSet(photograph.id for photograph in photographs)
    for a, b in links:
        linked.merge(a, b)
    return {image_id: name for group in linked.subsets() for name in [min(group)] for image_id in group}
