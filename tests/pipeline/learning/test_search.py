import json

import pytest

from pipeline.config.profiles import resolve_settings
from pipeline.core.cache import write_whole
from pipeline.learning.search import Search, draw_recipes, run_searches, rungs
from pipeline.learning.trials import TrainingData, Trial

PAPER = resolve_settings("paper", {})
BOTH = {
    "learning_rate": [1e-2, 1e-3, 1e-4],
    "batch_size": [16, 32, 64, 128],
    "weight_decay": [0, 1e-5, 1e-4],
    **{name: [False, True] for name in ("flips", "quarter_turns", "shifts", "grey")},
}


def test_the_paper_profile_is_the_published_protocol():
    segmenter, classifier = PAPER.segmentation, PAPER.classification
    for recipe, expected in ((segmenter, (256, 350, 6, 2000, 0, 50)), (classifier, (128, 361, 20, 3000, 200, 12))):
        assert (recipe.size, recipe.sample, recipe.trials, recipe.epochs, recipe.patience, recipe.shift_px) == expected
        assert recipe.published and not (recipe.pruning or recipe.colour_jitter or recipe.spoil)
    assert segmenter.search == BOTH | {"standardise": [False, True]}
    assert classifier.search == BOTH | {"clahe": [False, True]}
    assert (PAPER.crop.margin_px, PAPER.weights.segmenter, PAPER.remedies) == (40, "coco", ())


def test_a_value_that_the_study_fixes_is_not_searched():
    own = resolve_settings(
        "paper", {"classification": {"batch_size": 4, "search": {"grey": [True]}}, "crop": {"margin": 1}}
    )
    drawn = draw_recipes(own.classification, 0)
    assert {(each.batch_size, each.grey) for each in drawn} == {(4, True)} and own.crop.margin_px is None
    assert {each.learning_rate for each in drawn} == set(BOTH["learning_rate"])


def test_draws_follow_the_seed_and_more_trials_extend_fewer():
    def drawn(seed, trials):
        return [each.of_one_training() for each in draw_recipes(PAPER.classification.changed(trials=trials), seed)]

    assert drawn(0, 5) == drawn(0, 20)[:5] != drawn(1, 5)


def test_rungs_keep_a_third_for_three_times_as_long():
    assert rungs(PAPER.classification) == [(None, 20)]
    assert rungs(PAPER.classification.changed(pruning=True)) == [(25, 20), (75, 7), (225, 3), (None, 1)]


class Scripted:
    """Workers whose trials score as they are told to, by seed and epoch."""

    def __init__(self, scores):
        self.scores, self.ran = scores, []

    def run(self, trials, epochs, name):
        for trial in trials:
            self.ran.append((trial.seed, epochs))
            score = self.scores[trial.seed][epochs]
            record = {"step": trial.steps(epochs), "score": score, "ended": epochs is None, "diverged": score is None}
            write_whole(trial.outcome_file(epochs), json.dumps({"record": record, "device": "none"}).encode())
            write_whole(trial.checkpoint if epochs else trial.weights, b"trained")


def searched(folder, workers, **changes):
    recipe = PAPER.classification.changed(epochs=3, prune_after=1, **changes)
    search = Search(
        [Trial(recipe, TrainingData([0] * 9, [], folder), n, folder / str(n)) for n in range(recipe.trials)]
    )
    run_searches({"model": search}, workers, "")
    return search


def test_pruning_goes_by_the_score_at_the_rung_and_is_not_repeated(tmp_path):
    workers = Scripted([{1: 0.5, None: 0.99}, {1: 0.8, None: 0.85}, {1: None}, {1: 0.7, None: 0.9}])
    search = searched(tmp_path, workers, trials=4, pruning=True)
    assert workers.ran == [(0, 1), (1, 1), (2, 1), (3, 1), (1, None), (3, None)]
    assert (search.winner, search.pruned) == (3, {0, 2})
    assert [file.parent.name for file in tmp_path.glob("*/weights.safetensors")] == ["3"]
    assert searched(tmp_path, workers, trials=4, pruning=True).winner == 3 and len(workers.ran) == 6


def test_a_loser_whose_weights_are_gone_is_trained_again_if_it_wins_a_smaller_search(tmp_path):
    workers = Scripted([{None: 0.6}, {None: 0.6}, {None: 0.9}])
    assert searched(tmp_path, workers, trials=3).winner == 2
    smaller = searched(tmp_path, workers, trials=2)
    assert smaller.winner == 0 and smaller.trials[0].weights.exists() and workers.ran[3:] == [(0, None)]


@pytest.mark.parametrize("file", ["weights.safetensors", "outcome-end.json"])
def test_a_damaged_trial_is_trained_again(tmp_path, file):
    workers = Scripted([{None: 0.6}])
    searched(tmp_path, workers, trials=1)
    (tmp_path / "0" / file).write_bytes(b"damaged")
    assert searched(tmp_path, workers, trials=1).trials[0].weights.read_bytes() == b"trained" and len(workers.ran) == 2
