import hashlib

import numpy as np
import pytest
import torch
from safetensors.torch import load_file, save_file
from torchvision.models import resnet18, resnet50
from torchvision.models.segmentation import deeplabv3_resnet50

from pipeline.config.settings import ClassifierRecipe, SegmenterRecipe
from pipeline.core.problems import InputError
from pipeline.learning.adaptation import adapt_batch_norm
from pipeline.learning.compute import Compute, choose_compute
from pipeline.learning.inference import classify, for_inference, outline_logits
from pipeline.learning.networks import Classifier, Segmenter
from pipeline.learning.pretrained import pretrained_deeplab, pretrained_resnet, pretrained_timm
from pipeline.learning.weights import classifier_from
from tests.drawing import speckles

CPU = choose_compute("cpu", "float32")
CROPS = np.stack([speckles(number, (64, 64)) for number in range(16)])
IMAGENET = ClassifierRecipe(size=64, standardise=False)
NORMALISED = torch.tensor((CROPS / 255 - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]).float().permute(0, 3, 1, 2)
NEEDS_GPU = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")


@pytest.fixture(scope="module")
def network(resnet):
    """With a random head, centred so that both classes are predicted."""
    torch.manual_seed(0)
    made = classifier_from(IMAGENET, load_file(resnet))
    made.head.reset_parameters()
    made.head.bias.data -= made(CPU.batch(CROPS)).mean(dim=0).detach()
    return made


def test_grad_cam_equals_the_one_from_a_backward_pass(network):
    activations = network.backbone(CPU.batch(CROPS))
    logits = network.head(activations.mean(dim=(2, 3)))
    (gradients,) = torch.autograd.grad(logits.max(dim=1).values.sum(), activations)
    expected = (gradients.mean(dim=(2, 3), keepdim=True) * activations).sum(dim=1).relu().detach().numpy()
    verdicts = classify(for_inference(network, CPU), CROPS, CPU)
    assert set(logits.argmax(dim=1).tolist()) == {0, 1} and expected.any()
    assert verdicts.cams == pytest.approx(expected, abs=1e-4)
    assert verdicts.scores == pytest.approx(logits.softmax(dim=1)[:, 1].detach().numpy(), abs=1e-4)


def test_folded_features_are_those_of_torchvision_on_imagenet_colours(network):
    reference, folded = resnet50().eval(), for_inference(network, CPU)
    reference.fc = torch.nn.Identity()
    reference.load_state_dict(network.backbone.state_dict())
    assert not any(isinstance(layer, torch.nn.BatchNorm2d) for layer in folded.modules())
    assert classify(folded, CROPS, CPU).features == pytest.approx(reference(NORMALISED).detach().numpy(), abs=2e-3)


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=NEEDS_GPU)])
def test_scores_from_a_bf16_backbone_do_not_tie_and_stay_near(network, device):
    compute = Compute(torch.device(device), bf16=True)
    exact, coarse = (classify(for_inference(network, each), CROPS[:6], each).scores for each in (CPU, compute))
    assert len(set(coarse)) == 6 and coarse == pytest.approx(exact, abs=0.03)


def test_the_published_segmenter_is_torchvisions_deeplab(resnet):
    torch.manual_seed(0)
    ours = Segmenter(SegmenterRecipe(size=64, output_stride=8, atrous_rates=(12, 24, 36)))
    ours.load_state_dict(ours.state_dict() | load_file(resnet))
    reference = deeplabv3_resnet50(weights=None, weights_backbone=None, num_classes=1).eval()
    reference.load_state_dict(ours.state_dict())
    expected = reference(NORMALISED[:3])["out"].detach().numpy()
    assert outline_logits(for_inference(ours, CPU), CROPS[:3], CPU) == pytest.approx(
        expected, abs=1e-3 * float(np.abs(expected).max())
    )


def test_adapted_batch_norm_holds_the_new_photographs_statistics(resnet):
    adapted = classifier_from(IMAGENET, load_file(resnet))
    stem = torch.nn.functional.conv2d(NORMALISED, adapted.backbone.conv1.weight, stride=2, padding=3).detach()
    adapt_batch_norm(adapted, np.concatenate([CROPS[:8]] * 3 + [CROPS[8:]] * 3), CPU)
    assert adapted.backbone.bn1.running_mean == pytest.approx(stem.mean(dim=(0, 2, 3)), abs=1e-4)
    assert not adapted.training


def test_local_weights_load_under_torchvisions_names(tmp_path):
    state = deeplabv3_resnet50(weights=None, weights_backbone=None, aux_loss=True).state_dict()
    torch.save(state, tmp_path / "deeplab.pth")
    save_file(resnet50().state_dict(), tmp_path / "resnet.safetensors")
    loaded = pretrained_deeplab("deeplab.pth", tmp_path / "study.toml")
    assert torch.equal(loaded.state["classifier.1.weight"], state["classifier.1.weight"])
    backbone = pretrained_resnet(str(tmp_path / "resnet.safetensors"), tmp_path / "study.toml")
    sha256 = hashlib.sha256((tmp_path / "resnet.safetensors").read_bytes()).hexdigest()
    assert backbone.description == f"resnet.safetensors (sha256 {sha256})"


def test_a_files_own_head_is_not_dropped_in_silence(tmp_path):
    study = tmp_path / "study.toml"
    state = resnet50(num_classes=2).state_dict()
    save_file(state, tmp_path / "mine.safetensors")
    save_file({key: each for key, each in state.items() if "fc." not in key}, tmp_path / "body.safetensors")
    save_file(resnet18(num_classes=2).state_dict(), tmp_path / "small.safetensors")
    small = pretrained_timm("small.safetensors", ClassifierRecipe(backbone="resnet18", size=64), study)
    for found in (pretrained_resnet("mine.safetensors", study), small):
        assert "not used: fc." in found.warning and "no result here is that of the model in the file" in found.warning
    assert pretrained_resnet("body.safetensors", study).warning is None
    assert pretrained_resnet("timm/resnet50.a1_in1k", study).warning is None


@pytest.mark.parametrize("lacking", ["layer2.0.bn1.running_var", "bn1.bias", "layer4.1.conv2.weight"])
def test_timm_weights_that_lack_any_tensor_are_refused(tmp_path, lacking):
    state = {key: each for key, each in resnet18().state_dict().items() if key != lacking}
    save_file(state, tmp_path / "part.safetensors")
    with pytest.raises(InputError, match=f"they lack {lacking}"):
        pretrained_timm("part.safetensors", ClassifierRecipe(backbone="resnet18", size=64), tmp_path / "study.toml")


@pytest.mark.parametrize(("name", "message"), [("absent.pth", "cannot load"), ("other.safetensors", "lack conv1")])
def test_weights_that_cannot_be_had_stop_the_run(tmp_path, name, message):
    save_file({"stem": torch.zeros(1)}, tmp_path / "other.safetensors")
    with pytest.raises(InputError, match=message):
        pretrained_resnet(name, tmp_path / "study.toml")


def test_weights_of_another_network_are_refused_for_a_timm_backbone(tmp_path):
    save_file({"conv1.weight": torch.zeros(64, 3, 7, 7)}, tmp_path / "part.safetensors")
    with pytest.raises(InputError, match="cannot load"):
        pretrained_timm("part.safetensors", ClassifierRecipe(backbone="resnet18", size=64), tmp_path / "study.toml")


def test_dinov2_gives_the_features_of_its_publishers_implementation(tmp_path):
    """Expected: `pooler_output` of Hugging Face transformers' Dinov2Model, at the weights' own size."""
    recipe = ClassifierRecipe(backbone="vit_small_patch14_dinov2", size=518, standardise=False)
    dino = classifier_from(recipe, pretrained_timm("facebook/dinov2-small", recipe, tmp_path / "study.toml").state)
    rows, columns = np.indices((518, 518))
    pattern = np.dstack([rows % 256, columns % 256, (rows * columns) % 256]).astype(np.uint8)
    assert classify(dino, pattern[None], CPU).features[0, -3 * 384 :][:4] == pytest.approx(
        [-3.403, 1.104, -1.9914, -2.9972], abs=2e-3
    )


def test_a_device_that_is_not_there_is_refused():
    with pytest.raises(InputError, match="no 'cuda:99'"):
        choose_compute("cuda:99")


def test_cell_i_of_the_last_block_is_centred_on_pixel_32_i():
    """True where every window is padded by half its width, as the attention measures assume."""
    backbone = Classifier(IMAGENET).backbone
    for layer in backbone.modules():
        if isinstance(layer, torch.nn.Conv2d | torch.nn.MaxPool2d):
            assert np.all(2 * np.array(layer.padding) == np.array(layer.dilation) * (np.array(layer.kernel_size) - 1))
    assert backbone.eval()(torch.zeros(1, 3, 64, 64)).shape[2:] == (2, 2)
