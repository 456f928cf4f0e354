from collections import Counter
from dataclasses import replace

import numpy as np
import pytest
import torch
from safetensors.torch import load_file

from pipeline.config.settings import ClassifierRecipe, SegmenterRecipe, WeightSettings
from pipeline.core.problems import InputError
from pipeline.learning.augmentation import as_published
from pipeline.learning.classifier import ClassifierTask, Crops
from pipeline.learning.compute import choose_compute, memory_guard
from pipeline.learning.pretrained import pretrained_resnet
from pipeline.learning.segmenter import Example, working_layers
from pipeline.learning.training import Training, TrainingTask
from pipeline.learning.trials import TrainingData, Trial, run_trial
from pipeline.learning.weights import save_weights
from tests.drawing import circle, speckles

CPU = choose_compute("cpu", "float32")
NEEDS_GPU = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
DEVICES = ["cpu", pytest.param("cuda", marks=NEEDS_GPU)]
PUBLISHED = ClassifierRecipe(procedure="published", size=64, colour_jitter=0)


def cups(numbers):
    crops = [speckles(number, (64, 64)) // 4 + 60 for number in numbers]
    for number, crop in zip(numbers, crops, strict=True):
        crop[circle((64, 64), 32, 32, 20 if number % 2 else 6)] = 250
    return Crops(crops, np.array(numbers) % 2 == 1, ["camera"] * len(crops))


def finish(trial, compute, epochs=None, reach=lambda step: None, checkpoint_seconds=1e9):
    run_trial(trial, epochs, compute, checkpoint_seconds, reach)
    return trial.outcome(epochs).record


def same_weights(a, b):
    first, second = load_file(a.weights), load_file(b.weights)
    return all(torch.equal(first[key], second[key]) for key in first)


class Line(TrainingTask):
    """A straight line to fit, whose validation scores are given."""

    def __init__(self, recipe, scores=()):
        super().__init__(recipe, 8, CPU, 0)
        self.scores, self.seen = iter(scores), []

    def batch(self, step):
        x = torch.arange(8.0)[self.chosen(step), None]
        return x, 2 * x

    def loss(self, logits, targets):
        return (logits - targets).square().mean()

    def validate(self, network):
        self.seen.append(network.weight.item())
        return next(self.scores, 0)


def fitted(recipe, scores=()):
    torch.manual_seed(0)
    training = Training(torch.nn.Linear(1, 1), Line(recipe, scores))
    while not training.record.ended:
        training.step()
    return training


def test_training_stops_after_patience_epochs_without_a_better_score_and_keeps_the_best():
    training = fitted(PUBLISHED.changed(epochs=50, patience=3, batch_size=4), [0.5, 0.7, 0.6, 0.7, 0.65, 0.9])
    assert (training.record.step, training.record.best_epoch, training.record.score) == (10, 2, 0.7)
    assert training.result()["weight"].item() == training.task.seen[1] != training.task.seen[-1]


def test_the_published_procedure_is_plain_adam_and_gradients_add_up_over_parts():
    torch.manual_seed(0)
    line, x = torch.nn.Linear(1, 1), torch.arange(8.0)[:, None]
    adam = torch.optim.Adam(line.parameters(), 0.1, weight_decay=0.5)
    for _ in range(20):
        adam.zero_grad()
        (line(x) - 2 * x).square().mean().backward()
        adam.step()
    for most_at_once in (None, 3):
        recipe = PUBLISHED.changed(
            epochs=20, batch_size=8, learning_rate=0.1, weight_decay=0.5, most_at_once=most_at_once
        )
        assert fitted(recipe).network.weight.item() == pytest.approx(line.weight.item(), abs=1e-4)


def test_a_loss_that_is_no_longer_finite_ends_the_trial():
    assert fitted(ClassifierRecipe(steps=40, batch_size=4, learning_rate=1e30)).record.diverged


@pytest.mark.parametrize(("count", "sizes"), [(10, [4, 4, 2]), (9, [4, 4]), (3, [3])])
def test_an_epoch_has_each_photograph_once_and_no_batch_of_one(count, sizes):
    task = ClassifierTask(cups(range(count)), cups([0]), PUBLISHED.changed(batch_size=4), CPU, 0)
    for epoch in range(2):
        batches = [task.chosen(epoch * len(sizes) + step) for step in range(len(sizes))]
        assert list(map(len, batches)) == sizes and len(set(np.concatenate(batches))) == sum(sizes)


def test_balanced_pooling_draws_each_source_and_label_equally():
    crops = replace(cups(range(24)), sources=["small"] * 4 + ["large"] * 20)
    task = ClassifierTask(crops, crops, ClassifierRecipe(size=64, balance_sources=True, batch_size=6), CPU, 0)
    drawn = Counter((crops.sources[n], n % 2) for step in range(10) for n in task.chosen(step))
    assert list(drawn.values()) == [15] * 4


def test_published_augmentation_reaches_every_symmetry_and_shift_and_no_further():
    torch.manual_seed(0)
    dot = torch.zeros(600, 1, 16, 16)
    dot[:, 0, 5, 7] = 1

    def places(**wanted):
        return {tuple(place[2:].tolist()) for place in as_published(dot, PUBLISHED.changed(**wanted)).nonzero()}

    assert places() == {(5, 7)} and places(flips=True) == {(5, 7), (5, 8)}
    assert places(quarter_turns=True) == {(5, 7), (8, 5), (10, 8), (7, 10)}
    assert places(shifts=True, shift_px=2) == {(row, column) for row in range(3, 8) for column in range(5, 10)}


@pytest.mark.parametrize(
    ("device", "compile"), [("cpu", False), *(pytest.param("cuda", each, marks=NEEDS_GPU) for each in (False, True))]
)
def test_a_classifier_learns_a_large_cup(resnet, tmp_path, device, compile):
    trial = Trial(
        ClassifierRecipe(size=64, steps=30, batch_size=8),
        TrainingData(cups(range(32)), cups(range(32, 48)), resnet),
        0,
        tmp_path,
    )
    assert finish(trial, choose_compute(device, compile=compile)).score > 0.9


@pytest.mark.parametrize("device", DEVICES)
def test_a_segmenter_stopped_within_an_epoch_ends_with_the_very_same_weights(resnet, tmp_path, device):
    recipe = SegmenterRecipe(
        procedure="published", size=64, epochs=2, batch_size=2, dropout=0.5, shifts=True, flips=True
    )
    examples = [Example(tmp_path / f"{number}.npy", False) for number in range(4)]
    for number, example in enumerate(examples):
        np.save(example.file, working_layers(speckles(number), circle(), recipe))
    data, compute = TrainingData(examples, examples[:1], resnet), choose_compute(device)
    whole, stopped, steps = Trial(recipe, data, 0, tmp_path / "a"), Trial(recipe, data, 0, tmp_path / "b"), []

    def stop(step):
        if step == 1:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        finish(stopped, compute, reach=stop, checkpoint_seconds=0)
    assert finish(stopped, compute, reach=steps.append).curve == finish(whole, compute).curve
    assert steps == [2, 3, 4] and same_weights(whole, stopped) and not stopped.checkpoint.exists()


def test_a_segmenter_learns_a_bright_disc(tiny, tmp_path):
    recipe, random = SegmenterRecipe(size=64, steps=80, batch_size=4, learning_rate=0.005), np.random.default_rng(0)
    examples = [Example(tmp_path / f"{number}.npy", True) for number in range(16)]
    for number, example in enumerate(examples):
        disc = circle((64, 64), *random.integers(24, 40, 2), random.integers(14, 20))
        np.save(
            example.file,
            working_layers(speckles(number, (64, 64)) // 4 + np.uint8(150) * disc[..., None], disc, recipe),
        )
    start = tmp_path / "start.safetensors"
    save_weights(pretrained_resnet(WeightSettings().backbone, start).state, start)
    # A mask of everything would reach about 0.25.
    assert finish(Trial(recipe, TrainingData(examples[4:], examples[:4], start), 0, tmp_path), CPU).score > 0.7


def test_another_seed_gives_another_segmenter_even_from_one_photograph(resnet, tmp_path):
    recipe, example = SegmenterRecipe(size=64, steps=1, batch_size=2), Example(tmp_path / "0.npy", False)
    np.save(example.file, working_layers(speckles(0), circle(), recipe))
    trials = [Trial(recipe, TrainingData([example], [example], resnet), seed, tmp_path / str(seed)) for seed in (0, 1)]
    assert all(finish(trial, CPU).ended for trial in trials) and not same_weights(*trials)


def test_a_segmenter_trains_and_is_validated_in_bf16(resnet, tmp_path):
    recipe, example = SegmenterRecipe(size=64, steps=1, batch_size=2), Example(tmp_path / "0.npy", True)
    np.save(example.file, working_layers(speckles(0), circle(), recipe))
    data = TrainingData([example], [example], resnet)
    exact, coarse = (
        finish(Trial(recipe, data, 0, tmp_path / str(each)), each) for each in (CPU, replace(CPU, bf16=True))
    )
    assert coarse.curve[0][1] == pytest.approx(exact.curve[0][1], rel=0.1) and coarse.score is not None


def test_running_out_of_gpu_memory_names_the_cure():
    with (
        pytest.raises(InputError, match=r"settings.segmentation.most_at_once = 32"),
        memory_guard(SegmenterRecipe(batch_size=64)),
    ):
        raise torch.OutOfMemoryError


@NEEDS_GPU
def test_a_real_allocation_past_the_gpus_memory_names_the_cure():
    with pytest.raises(InputError, match="most_at_once"), memory_guard(ClassifierRecipe()):
        torch.empty(2**42, device="cuda")
