from collections import Counter

import pytest

from pipeline.config.profiles import resolve_settings
from pipeline.core.problems import Findings
from pipeline.study.photographs import Photograph, Use
from pipeline.study.sampling import unsampled
from pipeline.study.splits import assign_splits
from tests.drawing import checked, cohort

PAPER = resolve_settings("paper", {})


def sampled(task, labels, per_patient=1, seed=0):
    photographs = {
        f"{n:04}": Photograph(f"{n:04}", None, "", "", "", n, "a", label=label) for n, label in enumerate(labels)
    }
    groups, findings = {key: str(int(key) // per_patient) for key in photographs}, Findings()
    uses = [Use(task, "a", key) for key in photographs]
    left_out = set(unsampled(uses, photographs, groups, PAPER, seed, findings))
    splits = assign_splits([use for use in uses if use not in left_out], photographs, groups, [], PAPER, seed, findings)
    return splits, photographs, groups, findings


def test_350_photographs_are_split_200_50_and_100():
    splits, *_ = sampled("segmentation", [None] * 750)
    assert Counter(splits.values()) == {"train": 200, "validation": 50, "test": 100}
    assert splits.keys() != sampled("segmentation", [None] * 750, seed=1)[0].keys()


def test_361_of_each_label_are_drawn_by_patient():
    splits, photographs, groups, findings = sampled("classification", ["glaucoma"] * 900 + ["normal"] * 600, 3)
    assert Counter(photographs[use.image_id].label for use in splits) == {"glaucoma": 361, "normal": 361}
    assert len({groups[use.image_id] for use in splits}) == 2 * 121 and not findings.warnings


def test_a_scarce_label_sets_the_size_of_both_with_a_warning():
    splits, _, _, findings = sampled("classification", ["glaucoma"] * 500 + ["normal"] * 199)
    assert len(splits) == 2 * 199 and "199 photographs of each label, not 361" in str(findings.warnings[0])


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        (["profile = 'paper'", "settings.classification.steps = 5"], "steps has no effect with the paper profile"),
        (["settings.classification.epochs = 5"], "epochs has no effect with the quick profile"),
        (["settings.classification.search.size = [64]"], "cannot vary size"),
        (["settings.classification.search.batch_size = [1]"], "batch_size = 1"),
        (["settings.remedies = ['magic']"], "there is no remedy 'magic'"),
        (["settings.remedies = ['backbone']"], "settings.remedy.backbone.weights cannot be used"),
        (["settings.remedies = ['x']", "settings.remedy.x.kind = 'json:loads'"], "is no remedy"),
        (["settings.remedies = ['x']", "settings.remedy.x.kind = 'absent:Thing'"], "cannot be imported"),
    ],
)
def test_settings_that_cannot_work_are_refused_by_the_check(tmp_path, lines, message):
    cohort(tmp_path / "a", 10)
    assert message in checked(tmp_path, *lines, "cohorts.a.classification = 'a/manifest.csv'")[1]
