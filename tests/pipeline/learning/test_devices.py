"""What can be shown of other machines without one."""

import warnings

import numpy as np
import pytest
import torch

from pipeline.config.settings import ClassifierRecipe, SegmenterRecipe
from pipeline.core.problems import InputError
from pipeline.learning.classifier import ClassifierTask, Crops
from pipeline.learning.compute import Compute, choose_compute
from pipeline.learning.heads import Head
from pipeline.learning.inference import for_inference
from pipeline.learning.networks import network_for
from pipeline.learning.segmenter import Example, FixedViewTask, ZoomingTask, working_layers
from tests.drawing import circle, speckles

META = Compute(torch.device("meta"), bf16=False)
PUBLISHED = {"procedure": "published", "flips": True, "quarter_turns": True, "shifts": True, "grey": True}


class SameDevice(torch.overrides.TorchFunctionMode):
    """Not every operator on the meta device minds a tensor from the CPU, as it would on a GPU."""

    def __torch_function__(self, function, types, arguments=(), options=None):
        given = torch.utils._pytree.tree_leaves((arguments, options))
        devices = {each.device.type for each in given if isinstance(each, torch.Tensor) and each.dim()}
        assert len(devices) <= 1, function
        return function(*arguments, **options or {})


@pytest.mark.parametrize(
    "recipe",
    [
        SegmenterRecipe(size=64),
        SegmenterRecipe(size=64, network="finder"),
        SegmenterRecipe(size=64, **PUBLISHED),
        ClassifierRecipe(size=64, spoil=True),
        ClassifierRecipe(size=64, **PUBLISHED),
        ClassifierRecipe(size=64, backbone="vit_tiny_patch16_224"),
    ],
)
def test_no_tensor_is_left_on_the_cpu(tiny, tmp_path, recipe):
    network = network_for(recipe)
    if isinstance(recipe, ClassifierRecipe):
        crops = Crops([speckles(0, (64, 64))] * 2, np.array([True, False]), ["a"] * 2)
        task = ClassifierTask(crops, crops, recipe, META, 0)
    else:
        fixed, layers = recipe.published, working_layers(speckles(0, (64, 64)), circle((64, 64)), recipe)
        np.save(tmp_path / "0.npy", layers)
        task = (FixedViewTask if fixed else ZoomingTask)([Example(tmp_path / "0.npy", False)], [], recipe, META, 0)
    finished = for_inference(network, META)
    META.place(network)
    with SameDevice():
        pictures, targets = task.batch(0)
        task.loss(network(pictures), targets).backward()
        assert finished(pictures).is_meta
        if isinstance(recipe, ClassifierRecipe):
            zeros = np.zeros(network.backbone.width)
            assert Head(zeros, 0, zeros).maps(finished.backbone.look(pictures)).is_meta


@pytest.fixture
def card(monkeypatch):
    """As torch answers for a build with CUDA 13."""

    def fit(capability):
        def available():
            if capability is None:
                warnings.warn("CUDA initialization: The NVIDIA driver on your system is too old", stacklevel=1)
            return capability is not None

        monkeypatch.setattr(torch.version, "cuda", "13.0")
        monkeypatch.setattr(torch.backends.mps, "is_available", lambda: False)
        monkeypatch.setattr(torch.cuda, "is_available", available)
        monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
        monkeypatch.setattr(torch.cuda, "get_device_capability", lambda _: capability)
        monkeypatch.setattr(torch.cuda, "get_arch_list", lambda: ["sm_75", "sm_80", "sm_100", "compute_120"])

    return fit


@pytest.mark.parametrize(("capability", "found"), [((7, 0), "this one has 7.0"), (None, "this driver is older")])
def test_an_old_card_or_driver_gets_a_sentence(card, capability, found):
    card(capability)
    compute, needs = choose_compute(), "compute capability 7.5 and NVIDIA's driver 580, or later, and " + found
    assert compute.device.type == "cpu" and needs in str(compute.notices[0])
    with pytest.raises(InputError, match=needs):
        choose_compute("cuda")


def test_a_card_that_is_just_new_enough_is_used_without_bf16(card):
    card((7, 5))
    assert choose_compute() == Compute(torch.device("cuda"), bf16=False)


def test_a_mac_gets_its_gpu(monkeypatch):
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 0)
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: True)
    assert str(choose_compute()) == "mps in float32" and choose_compute("cpu").device.type == "cpu"


def test_float32_on_a_card_is_not_tf32_and_the_callers_choice_comes_back(monkeypatch):
    monkeypatch.setattr(torch.cuda, "get_rng_state", lambda _: None)
    monkeypatch.setattr(torch.cuda, "set_rng_state", lambda *_: None)
    monkeypatch.setenv("CUBLAS_WORKSPACE_CONFIG", ":4096:8")
    with Compute(torch.device("cuda"), bf16=False).repeatable():
        assert torch.backends.cudnn.conv.fp32_precision == "ieee"
    assert torch.backends.cudnn.conv.fp32_precision == "tf32"


def test_a_batch_in_parts_is_compiled_without_cuda_graphs(monkeypatch):
    monkeypatch.setattr(torch, "compile", lambda network, mode, dynamic: mode)
    compute = Compute(torch.device("cuda"), bf16=True, compile=True)
    assert [compute.compiled(None, in_parts) for in_parts in (False, True)] == ["reduce-overhead", None]
