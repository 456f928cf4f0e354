"""Inference with packed layers and with a batch on each core gives what plain torch gives."""

import threading
import time
from itertools import count

import numpy as np
import pytest
import torch

from pipeline.config.settings import ClassifierRecipe
from pipeline.core import threads
from pipeline.learning.compute import Compute
from pipeline.learning.cores import on_each_core
from pipeline.learning.finder import FINDER_FILE
from pipeline.learning.inference import features_and_maps, for_inference, outline_logits
from pipeline.learning.networks import Classifier
from pipeline.learning.weights import load_segmenter

CPU = Compute(torch.device("cpu"), bf16=False)
PICTURES = np.random.default_rng(0).integers(256, size=(5, 64, 64, 3), dtype=np.uint8)


@pytest.fixture
def two_cores(monkeypatch):
    monkeypatch.setattr(threads.os, "cpu_count", lambda: 2)
    before = torch.get_num_threads()
    torch.set_num_threads(2)
    yield
    torch.set_num_threads(before)


def test_the_packed_finder_gives_the_plain_ones_logits_at_any_size():
    plain = load_segmenter(FINDER_FILE)
    packed = for_inference(plain, CPU)
    for pictures in (PICTURES, PICTURES[:1, :32, :32]):
        expected = plain(CPU.batch(pictures)).detach().numpy()
        assert outline_logits(packed, pictures, CPU) == pytest.approx(expected, abs=1e-3)


def test_a_packed_transformer_on_two_cores_gives_the_plain_ones_features_in_order(two_cores):
    torch.manual_seed(0)
    plain = Classifier(ClassifierRecipe(backbone="vit_tiny_patch16_224", size=64)).eval()
    features, _ = features_and_maps(for_inference(plain, CPU), PICTURES, CPU, [])
    torch.set_num_threads(1)
    assert features == pytest.approx(plain.backbone.look(CPU.batch(PICTURES)).features.detach().numpy(), abs=1e-4)


def test_each_item_gets_its_share_of_torchs_threads_and_the_caller_keeps_all(two_cores):
    together = threading.Barrier(2, timeout=60)

    def work(item):
        together.wait()
        return item, torch.get_num_threads()

    assert list(on_each_core(work, range(6), CPU)) == [(item, 1) for item in range(6)]
    assert torch.get_num_threads() == 2


def test_endless_work_in_the_background_stops_when_the_block_is_left():
    begun, done = threading.Event(), []

    def step(number):
        done.append(number)
        begun.set()

    with threads.in_background(lambda: list(threads.in_threads(step, count()))):
        assert begun.wait(60)
    steps = len(done)
    time.sleep(0.05)
    assert len(done) == steps
