"""Copies of one photograph, within and across cohorts."""

from collections.abc import Mapping
from itertools import pairwise

from scipy.cluster.hierarchy import DisjointSet

from pipeline.imaging.vessels import LEAST_LIKENESS, candidate_pairs, likeness
from pipeline.study.files import photograph_of
from pipeline.study.inspection import fingerprint
from pipeline.study.known_inspections import Inspection
from pipeline.study.photographs import Copies, Photograph


def find_copies(photographs: Mapping[str, Photograph], inspections: Mapping[str, Inspection]) -> list[Copies]:
    linked = DisjointSet(inspections)
    first_with: dict[str, str] = {}
    for image_id in sorted(inspections):
        if decoded := inspections[image_id].fingerprint:
            linked.merge(image_id, first_with.setdefault(decoded, image_id))
    ids = list(first_with.values())
    patterns = [pattern for image_id in ids if (pattern := inspections[image_id].pattern) is not None]
    for a, b in candidate_pairs(patterns):
        if not linked.connected(ids[a], ids[b]) and likeness(patterns[a], patterns[b]) >= LEAST_LIKENESS:
            linked.merge(ids[a], ids[b])
    sets: dict[str, list[Photograph]] = {}
    for image_id in inspections:
        sets.setdefault(linked[image_id], []).append(photographs[image_id])
    return [Copies(members, _are_identical(members, inspections)) for members in sets.values() if len(members) > 1]


def _are_identical(copies: list[Photograph], inspections: Mapping[str, Inspection]) -> bool:
    """Pixel for pixel. A JPEG is inspected at a reduced size, so files that differ are read again in full."""
    if len({inspections[copy.id].shape for copy in copies}) > 1:
        return False
    files = list({copy.digest or copy.id: copy for copy in copies}.values())
    fingerprints = (fingerprint(photograph_of(copy)) for copy in files)
    return len(files) == 1 or all(first == second for first, second in pairwise(fingerprints))
