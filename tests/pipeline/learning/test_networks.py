import numpy as np
import pytest
import torch
from safetensors.torch import save_file
from torchvision.models import resnet50
from torchvision.models.segmentation import deeplabv3_resnet50

from pipeline.learning.classifier import train_classifier
from pipeline.learning.compute import choose_compute
from pipeline.learning.inference import classify, pooled_features, untuned_backbone
from pipeline.learning.networks import Classifier
from pipeline.learning.segmenter import Example, train_segmenter
from pipeline.learning.weights import load_pretrained
from pipeline.problems import InputError
from pipeline.settings import ClassifierRecipe, SegmenterRecipe, WeightSettings
from pipeline.stats.auroc import auroc
from tests.drawing import circle, speckles

CPU = choose_compute("cpu")
CROPS = np.stack([speckles(number, (64, 64)) for number in range(8)])
DEVICES = ["cpu", pytest.param("cuda", marks=pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU"))]


@pytest.fixture(scope="module")
def pretrained(tmp_path_factory):
    return load_pretrained(WeightSettings(), tmp_path_factory.getbasetemp() / "study.toml")


def test_grad_cam_equals_the_one_from_a_backward_pass(pretrained):
    torch.manual_seed(0)
    network = Classifier(standardise=False).eval()
    network.backbone.load_state_dict(pretrained.backbone)
    activations = network.backbone(CPU.batch(CROPS))
    # Centred, so that both classes are predicted.
    network.head.bias.data -= network.head(activations.mean(dim=(2, 3))).mean(dim=0).detach()
    logits = network.head(activations.mean(dim=(2, 3)))
    (gradients,) = torch.autograd.grad(logits.max(dim=1).values.sum(), activations)
    expected = (gradients.mean(dim=(2, 3), keepdim=True) * activations).sum(dim=1).relu().detach().numpy()
    verdicts = classify(network, CROPS, CPU)
    assert set(logits.argmax(dim=1).tolist()) == {0, 1} and expected.any()
    assert verdicts.cams == pytest.approx(expected, abs=1e-5)
    assert verdicts.scores == pytest.approx(logits.softmax(dim=1)[:, 1].detach().numpy(), abs=1e-5)


def test_untuned_features_are_those_of_torchvision_on_imagenet_colours(pretrained):
    reference = resnet50().eval()
    reference.fc = torch.nn.Identity()
    reference.load_state_dict(pretrained.backbone)
    normalised = (CROPS / 255 - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]
    expected = reference(torch.tensor(normalised, dtype=torch.float32).permute(0, 3, 1, 2)).detach().numpy()
    assert pooled_features(untuned_backbone(pretrained, CPU), CROPS, CPU) == pytest.approx(expected, abs=1e-3)


@pytest.mark.parametrize("device", DEVICES)
def test_a_classifier_learns_a_large_cup(pretrained, device):
    glaucoma = np.arange(48) % 2 == 1
    crops = np.stack([speckles(number, (64, 64)) // 4 + 60 for number in range(48)])
    for crop, large in zip(crops, glaucoma, strict=True):
        crop[circle((64, 64), 32, 32, 20 if large else 6)] = 250
    compute, recipe = choose_compute(device), ClassifierRecipe(size=64, steps=30, batch_size=8)
    network, _ = train_classifier(crops[:32], glaucoma[:32], recipe, pretrained, compute, 0, lambda: None)
    assert auroc(glaucoma[32:], classify(network, crops[32:], compute).scores, np.arange(16)).value > 0.9


@pytest.mark.parametrize("device", DEVICES)
def test_one_seed_gives_one_segmenter_even_from_one_photograph(pretrained, device):
    examples, recipe = [Example.of(speckles(0), circle(), 64)], SegmenterRecipe(size=64, steps=2, batch_size=2)
    first, again, other = (
        train_segmenter(examples, recipe, pretrained, choose_compute(device), seed, lambda: None)[0].state_dict()
        for seed in (0, 0, 1)
    )
    assert all(torch.equal(first[key], again[key]) for key in first)
    assert not torch.equal(first["backbone.conv1.weight"], other["backbone.conv1.weight"])


def test_local_weights_load_under_torchvisions_names(tmp_path):
    state = deeplabv3_resnet50(weights=None, weights_backbone=None, aux_loss=True).state_dict()
    torch.save(state, tmp_path / "deeplab.pth")
    save_file(resnet50().state_dict(), tmp_path / "resnet.safetensors")
    settings = WeightSettings(backbone=str(tmp_path / "resnet.safetensors"), segmenter="deeplab.pth")
    loaded = load_pretrained(settings, tmp_path / "study.toml")
    assert torch.equal(loaded.segmenter["classifier.1.weight"], state["classifier.1.weight"])
    assert loaded.description.startswith("resnet.safetensors (sha256 ")


@pytest.mark.parametrize(("name", "message"), [("absent.pth", "cannot load"), ("other.safetensors", "lack conv1")])
def test_weights_that_cannot_be_had_stop_the_run(tmp_path, name, message):
    save_file({"stem": torch.zeros(1)}, tmp_path / "other.safetensors")
    with pytest.raises(InputError, match=message):
        load_pretrained(WeightSettings(backbone=name), tmp_path / "study.toml")


def test_a_device_that_is_not_there_is_refused():
    with pytest.raises(InputError, match="no 'cuda:99'"):
        choose_compute("cuda:99")


def test_cell_i_of_the_last_block_is_centred_on_pixel_32_i():
    """True where every window is padded by half its width, as the attention measures assume."""
    backbone = Classifier(False).backbone
    for layer in backbone.modules():
        if isinstance(layer, torch.nn.Conv2d | torch.nn.MaxPool2d):
            assert np.all(2 * np.array(layer.padding) == np.array(layer.dilation) * (np.array(layer.kernel_size) - 1))
    assert backbone.eval()(torch.zeros(1, 3, 64, 64)).shape[2:] == (2, 2)
