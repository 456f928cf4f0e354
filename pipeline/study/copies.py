"""Copies of one photograph, within and across cohorts."""

from collections.abc import Mapping

from scipy.cluster.hierarchy import DisjointSet

from pipeline.imaging.vessels import LEAST_LIKENESS, candidate_pairs, likeness
from pipeline.study.inspection import Inspection
from pipeline.study.photographs import Copies, Photograph


def find_copies(photographs: Mapping[str, Photograph], inspections: Mapping[str, Inspection]) -> list[Copies]:
    linked = DisjointSet(inspections)
    first_with: dict[str, str] = {}
    for image_id in sorted(inspections):
        if fingerprint := inspections[image_id].fingerprint:
            linked.merge(image_id, first_with.setdefault(fingerprint, image_id))
    ids = list(first_with.values())
    patterns = [pattern for image_id in ids if (pattern := inspections[image_id].pattern) is not None]
    for a, b in candidate_pairs(patterns):
        if not linked.connected(ids[a], ids[b]) and likeness(patterns[a], patterns[b]) >= LEAST_LIKENESS:
            linked.merge(ids[a], ids[b])
    sets: dict[str, list[Photograph]] = {}
    for image_id in inspections:
        sets.setdefault(linked[image_id], []).append(photographs[image_id])
    return [
        Copies(members, identical=len({inspections[member.id].fingerprint for member in members}) == 1)
        for members in sets.values()
        if len(members) > 1
    ]
