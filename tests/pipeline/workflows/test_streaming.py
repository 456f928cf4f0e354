"""An archive goes through `validate` a block at a time: decoded once, held briefly, and taken up again after a stop."""

import weakref
from collections import Counter

import numpy as np
import pytest

import fundusgap as api
from pipeline.core.threads import in_threads
from pipeline.imaging import vessels
from pipeline.learning.compute import Compute
from pipeline.steps import external_scoring
from pipeline.study import files, inspection, known_inspections
from pipeline.study.known_inspections import Inspection, KnownInspections
from pipeline.workflows import validate
from tests.supplied import IMAGENET, clinic, expected, model_file, save_onnx, small_network

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning")

PATIENTS, BLOCK = 12, 2


class Stop(BaseException):
    """In place of a kill."""


def stop(*_):
    raise Stop


@pytest.fixture
def validated(tmp_path, monkeypatch):
    monkeypatch.setattr(Compute, "inference_batch", BLOCK)
    monkeypatch.setattr(known_inspections, "SAVED_AT_ONCE", 4)
    manifest = clinic(tmp_path / "archive", PATIENTS, labels=False)
    save_onnx(small_network(), tmp_path / "m.onnx")
    model = model_file(tmp_path, "file = 'm.onnx'", "positive = 1", *IMAGENET)
    return lambda: api.validate(manifest, model, out=tmp_path / "out", quiet=True)


def watched(monkeypatch, owner, name, stop_at=None):
    """The arguments of each call from now on. The call with the number `stop_at` stops the command."""
    calls, function = [], getattr(owner, name)

    def noting(*arguments):
        calls.append(arguments)
        return stop() if len(calls) == stop_at else function(*arguments)

    monkeypatch.setattr(owner, name, noting)
    return calls


def test_each_photograph_is_decoded_once_for_its_crop_and_its_score_and_then_let_go(validated, monkeypatch):
    decoded, held, read_photograph = [], [], files.read_photograph

    def read(file):
        pixels = read_photograph(file)
        decoded.append((file, weakref.ref(pixels)))
        held.append(sum(reference() is not None for _, reference in decoded))
        return pixels

    monkeypatch.setattr(files, "read_photograph", read)
    monkeypatch.setattr(external_scoring, "map_by_occlusion", stop)
    with pytest.raises(Stop):
        validated()
    assert list(Counter(file for file, _ in decoded).values()) == [1] * 2 * PATIENTS
    assert max(held) <= 6 * BLOCK


def test_a_stopped_check_goes_on_where_it_was(validated, monkeypatch):
    monkeypatch.setattr(validate, "score_in_blocks", stop)
    with monkeypatch.context() as patch, pytest.raises(Stop):
        watched(patch, KnownInspections, "add", stop_at=14)
        validated()
    inspected = watched(monkeypatch, inspection, "_inspect")
    with pytest.raises(Stop):
        validated()
    assert len(inspected) == 2 * PATIENTS - 12  # Three batches of four were saved.


def test_stopped_scoring_goes_on_where_it_was_and_ends_with_the_same_scores(validated, monkeypatch):
    with monkeypatch.context() as patch, pytest.raises(Stop):
        watched(patch, external_scoring, "_run_trained", stop_at=8)
        validated()
    with monkeypatch.context() as patch, pytest.raises(Stop):
        decoded = watched(patch, files, "read_photograph")
        patch.setattr(external_scoring, "map_by_occlusion", stop)
        validated()
    assert len(decoded) <= 2 * PATIENTS - 8 * BLOCK
    run = validated()
    rows = run.table("predictions").merge(run.table("images"))
    photographs = [run.folder.parents[1] / "archive" / path for path in rows["path"]]
    assert len(rows) == 2 * PATIENTS and rows["score"].tolist() == expected(small_network(), photographs)
    assert run.table("meta", key="device_of_m")["value"].item() == "cpu" and len(run.table("cams")) == 20


def test_patterns_come_back_from_disk_and_from_the_cache(tmp_path, monkeypatch):
    monkeypatch.setattr(known_inspections, "MOST_PATTERN_BYTES_IN_MEMORY", 1)
    patterns, known = np.random.default_rng(0).integers(-127, 127, (3, 96, 96), np.int8), KnownInspections(tmp_path)
    added = [known.add(str(key), Inspection(pattern=pattern)) for key, pattern in enumerate(patterns)]
    known.save()
    for found in (added, list(map(KnownInspections(tmp_path).get, "012"))):
        assert not isinstance(found[0].pattern, np.ndarray)
        assert np.array_equal([np.asarray(inspected.pattern) for inspected in found], patterns)


def test_copies_are_found_within_and_across_tiles(monkeypatch):
    monkeypatch.setattr(vessels, "_ROWS_AT_ONCE", 4)
    patterns = list(np.random.default_rng(0).integers(-127, 127, (11, 96, 96), np.int8))
    patterns[2], patterns[10], patterns[9] = patterns[1] // 2, patterns[1], patterns[5]
    assert sorted(vessels.candidate_pairs(patterns)) == [(1, 2), (1, 10), (2, 10), (5, 9)]


def test_threads_work_only_a_few_items_ahead():
    taken = []
    answers = in_threads(lambda item: item, (taken.append(item) or item for item in range(1000)), ahead=3)
    assert [next(answers), next(answers)] == [0, 1] and len(taken) == 4
