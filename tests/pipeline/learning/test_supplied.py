"""Each form of a user's model against a plain script that calls it, and the guards against feeding it wrongly."""

import pickle
import sys

import numpy as np
import pytest
import timm
import torch
from PIL import Image
from safetensors.torch import save_file
from torchvision import transforms

import fundusgap as api
from pipeline.config.model_file import read_model_file
from pipeline.core.problems import InputError
from pipeline.imaging.colours import even_colour
from pipeline.imaging.regions import Region
from pipeline.learning.predictor import Picture
from tests.drawing import speckles, write
from tests.supplied import (
    IMAGENET,
    SIZE,
    expected,
    loaded,
    model_file,
    photographs,
    plain_inputs,
    predicted,
    save_onnx,
    scores,
    small_network,
)

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::FutureWarning")


@pytest.fixture
def files(tmp_path):
    return photographs(tmp_path)


class ChannelsLast(torch.nn.Sequential):
    def forward(self, pictures):
        logits = super().forward(pictures.permute(0, 3, 1, 2))
        return logits.repeat(1, 16), logits.softmax(dim=1), logits.argmax(dim=1)


def exported(network, file, free):
    shapes = ({0: torch.export.Dim("batch")},) if free else None
    torch.export.save(torch.export.export(network, (torch.zeros(3, 3, SIZE, SIZE),), dynamic_shapes=shapes), file)


FORMS = {
    "free.onnx": lambda network, file: save_onnx(network, file),
    "one.onnx": lambda network, file: save_onnx(network, file, free=False),
    "four.onnx": lambda network, file: save_onnx(network, file, (4, 3, SIZE, SIZE), free=False),
    "free.pt2": lambda network, file: exported(network, file, True),
    "three.pt2": lambda network, file: exported(network, file, False),
    "scripted.pt": lambda network, file: torch.jit.script(network).save(file),
    "traced.pt": lambda network, file: torch.jit.trace(network, torch.zeros(1, 3, SIZE, SIZE)).save(file),
}


@pytest.mark.parametrize("name", FORMS)
def test_a_file_gives_a_plain_scripts_scores(tmp_path, files, name):
    FORMS[name](small_network(), tmp_path / name)
    path = model_file(tmp_path, f"file = '{name}'", f"size = {SIZE}", "positive = 1", *IMAGENET)
    assert scores(path, files) == expected(small_network(), files)
    assert loaded(path).mapped == (not name.endswith("onnx"))


def test_channels_last_with_several_outputs(tmp_path, files):
    save_onnx(ChannelsLast(small_network()), tmp_path / "m.onnx", (1, SIZE, SIZE, 3))
    found = predicted(
        model_file(tmp_path, "file = 'm.onnx'", "output = 'probabilities'", "positive = 1", *IMAGENET), files
    )
    assert [each.score for each in found] == expected(small_network(), files) and found[0].features.shape == (32,)


def test_one_output_is_the_logit_of_glaucoma(tmp_path, files):
    save_onnx(network := small_network(1), tmp_path / "m.onnx")
    found = scores(model_file(tmp_path, "file = 'm.onnx'", *IMAGENET), files)
    assert found == pytest.approx(network(plain_inputs(files)).sigmoid().flatten().tolist(), abs=1e-4)


def test_a_centre_crop_is_torchvisions(tmp_path, files):
    save_onnx(network := small_network(), tmp_path / "m.onnx")
    steps = (
        transforms.Resize(54, transforms.InterpolationMode.BICUBIC),
        transforms.CenterCrop(SIZE),
        transforms.ToTensor(),
    )
    inputs = torch.stack([transforms.Compose(steps)(Image.open(file)) for file in files])
    lines = "resize = 'centre crop'", "crop_share = 0.875", "interpolation = 'bicubic'", "positive = 0"
    found = scores(model_file(tmp_path, "file = 'm.onnx'", *lines), files)
    assert found == pytest.approx(network(inputs).softmax(dim=1)[:, 0].tolist(), abs=1e-4)


@pytest.fixture(scope="module")
def resnet18():
    torch.manual_seed(0)
    return timm.create_model("resnet18", num_classes=2, zero_init_last=False).eval()


def test_timm_weights_keep_their_own_head_and_give_grad_cam(tmp_path, files, resnet18):
    torch.save(
        {"epoch": 3, "state_dict": {f"module.{key}": each for key, each in resnet18.state_dict().items()}},
        tmp_path / "m.pth",
    )
    found = predicted(
        model_file(tmp_path, "file = 'm.pth'", "architecture = 'resnet18'", "size = 64", "positive = 1"), files
    )
    assert [each.score for each in found] == expected(resnet18, files, 64)
    cells = resnet18.forward_features(plain_inputs(files, 64))
    logits = resnet18.forward_head(cells)
    (gradients,) = torch.autograd.grad((logits[:, 1] - logits[:, 0]).abs().sum(), cells)
    cams = (gradients.mean(dim=(2, 3), keepdim=True) * cells).sum(dim=1).relu().detach().numpy()
    assert cams.any() and np.stack([each.map for each in found]) == pytest.approx(cams, abs=1e-3 * float(cams.max()))


def test_a_hugging_face_classifier_is_fed_by_its_own_processor(tmp_path, files):
    import transformers

    torch.manual_seed(0)
    shape = {"image_size": 32, "patch_size": 8, "hidden_size": 16, "num_hidden_layers": 2, "num_attention_heads": 2}
    config = transformers.ViTConfig(
        **shape, intermediate_size=16, initializer_range=0.3, id2label={0: "Glaucoma", 1: "No glaucoma"}
    )
    network, processor = transformers.ViTForImageClassification(config).eval(), transformers.ViTImageProcessor(size=32)
    network.save_pretrained(tmp_path / "vit"), processor.save_pretrained(tmp_path / "vit")
    path = api.init(model=tmp_path / "vit", out=tmp_path / "m.toml")
    found, logits = (
        predicted(path, files),
        network(**processor(list(map(Image.open, files)), return_tensors="pt")).logits,
    )
    assert [each.score for each in found] == pytest.approx(logits.softmax(dim=1)[:, 0].tolist(), abs=1e-4)
    assert found[0].map.shape == (8, 8) and any(each.map.any() for each in found)
    network.vit.save_pretrained(tmp_path / "vit")
    with pytest.raises(InputError, match="lacks classifier"):
        loaded(path)


@pytest.mark.parametrize(
    ("classes", "line"),
    [
        (["Glaucoma", "No glaucoma"], "positive = 0\n"),
        (["Glaucoma_Negative", "Glaucoma_Positive"], "positive = 1  # GUESS"),
        (["early glaucoma", "normal", "normal tension glaucoma"], "positive = [0, 2]  # GUESS"),
    ],
)
def test_a_timm_model_in_hugging_faces_layout_and_the_class_that_is_drafted(tmp_path, files, classes, line):
    torch.manual_seed(0)
    network = timm.create_model("test_resnet", num_classes=len(classes)).eval()
    timm.models._hub.save_for_hf(network, tmp_path / "hub", {"label_names": classes}, safe_serialization=True)
    path = api.init(model=tmp_path / "hub", out=tmp_path / "m.toml")
    transform = timm.data.create_transform(**timm.data.resolve_model_data_config(network))
    shares = network(torch.stack([transform(Image.open(file)) for file in files])).softmax(dim=1)
    assert line in path.read_text()
    assert scores(path, files) == pytest.approx(shares[:, read_model_file(path).positive].sum(dim=1).tolist(), abs=1e-4)


def test_a_function_gets_rgb_at_any_size_and_may_refuse(tmp_path, files):
    write(
        tmp_path / "reddish.py",
        "def f(pictures):",
        "    return [p[..., 0].mean() / 255 if p.mean() > 50 else 'ungradable' for p in pictures]",
    )
    means = [np.asarray(Image.open(file))[..., 0].mean() / 255 for file in files]
    means[2] = np.nan
    assert scores(model_file(tmp_path, "function = 'reddish:f'"), files) == pytest.approx(means, nan_ok=True)


@pytest.mark.parametrize("module", ["wrap", "vendor.wrap"])
def test_two_versions_of_a_function_each_run_their_own_modules(tmp_path, module):
    def version(score):
        folder = tmp_path / str(score)
        write(folder / "net.py", f"SCORE = {score}"), write(folder / "late.py", f"SCORE = {score}")
        lines = "import net", "def f(x):", "    import late", "    return [net.SCORE + late.SCORE] * len(x)"
        write(folder / f"{module.replace('.', '/')}.py", *lines)
        return loaded(model_file(folder, f"function = '{module}:f'"))

    models, picture = [version(0.1), version(0.4)], [speckles(0, (40, 40))]
    assert [each.predict_pixels(picture)[0].score for each in models] == [0.2, 0.8]
    assert models[0].form.sha256 != models[1].form.sha256 and "net" not in sys.modules


def test_a_function_that_refuses_the_test_patterns_shares_no_cached_score(tmp_path):
    write(tmp_path / "gate.py", "def f(x): return ['ungradable'] * len(x)")
    path = model_file(tmp_path, "function = 'gate:f'")
    assert loaded(path).digest != loaded(path).digest


def test_a_sum_of_probabilities_stays_one(tmp_path):
    save_onnx(torch.nn.Sequential(small_network(3), torch.nn.Softmax(dim=1)), tmp_path / "m.onnx")
    model = loaded(model_file(tmp_path, "file = 'm.onnx'", "positive = [1, 2]"))
    assert model.scores(np.array([[0, 0.6, 0.4000001], [0, 3, 4]])).tolist() == [1, 7]


def test_an_altered_picture_is_enhanced_after_the_change(tmp_path):
    write(tmp_path / "blue.py", "def f(x): return x[..., 2].mean(axis=(1, 2)) / 255")
    model = loaded(model_file(tmp_path, "function = 'blue:f'", "size = 64", "enhance = ['even_colour']"))
    pixels = speckles(0, (64, 64)) // 2
    framed = model.framed(Picture("", "", "", None, lambda *_: Region(pixels, None))).pixels
    tinted = (framed * [0.85, 1, 1.3]).astype(np.uint8)
    assert (framed == pixels).all()
    assert model.predict([Picture.of_crop("", tinted)])[0].score == pytest.approx(
        even_colour(tinted)[..., 2].mean() / 255
    )


@pytest.mark.parametrize(
    "options", [{}, {"rescale_offset": True, "rescale_factor": 1 / 127.5}, {"do_normalize": False}]
)
def test_a_processor_that_normalises_in_its_own_way(tmp_path, files, options):
    import transformers

    torch.manual_seed(0)
    config = transformers.ResNetConfig(embedding_size=8, hidden_sizes=[8], depths=[1], layer_type="basic")
    network = transformers.ResNetForImageClassification(config).eval()
    processor = transformers.EfficientNetImageProcessor(size={"height": 32, "width": 32}, **options)
    network.save_pretrained(tmp_path / "hub"), processor.save_pretrained(tmp_path / "hub")
    logits = network(**processor(list(map(Image.open, files)), return_tensors="pt")).logits
    found = scores(model_file(tmp_path, "huggingface = 'hub'", "positive = 1"), files)
    assert found == pytest.approx(logits.softmax(dim=1)[:, 1].tolist(), abs=1e-4)


def test_a_network_that_cuts_out_a_part_gets_no_grad_cam(tmp_path):
    class Corner(torch.nn.Sequential):
        def forward(self, pictures):
            return super().forward(pictures[:, :, :16, :16])

    torch.jit.trace(Corner(small_network(1)), torch.zeros(1, 3, SIZE, SIZE)).save(tmp_path / "m.pt")
    assert not loaded(model_file(tmp_path, "file = 'm.pt'", f"size = {SIZE}")).mapped


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        (["file = 'absent.onnx'"], "there is no file absent.onnx"),
        (["file = 'text.onnx'"], "in no format that fundusgap reads"),
        (["file = 'short.onnx'"], "short.onnx is damaged"),
        (["file = 'text.h5'"], "in no format that fundusgap reads"),
        (["huggingface = '.'"], "A folder needs config.json"),
        (["file = 'm.onnx'"], "has 2 outputs. Set positive to the one that means glaucoma: 0 or 1"),
        (["file = 'm.onnx'", "positive = 2"], "Set it to 0 or 1"),
        (["file = 'm.onnx'", "size = 224"], r"another shape: its size is \[48, 48\]"),
        (["file = 'm.onnx'", "function = 'a:b'"], "exactly one of"),
        (["file = 'm.onnx'", "mean = [123, 116, 103]"], "divide"),
        (["file = 'm.onnx'", "treshold = 0.4"], "treshold is not a known key"),
        (["function = 'faulty:nan'"], "NaN"),
        (["function = 'faulty:one'"], "1 results for 3 pictures"),
        (["function = 'faulty:random'"], "differently from call to call"),
        (["function = 'faulty:absent'"], "cannot be loaded"),
    ],
)
def test_a_model_that_cannot_be_used_gets_the_cure(tmp_path, lines, message):
    save_onnx(small_network(), tmp_path / "m.onnx")
    (tmp_path / "short.onnx").write_bytes((tmp_path / "m.onnx").read_bytes()[:999])
    write(tmp_path / "text.onnx", "not a model"), write(tmp_path / "text.h5", "not a model")
    functions = (
        "nan = lambda x: [float('nan')] * len(x)",
        "one = lambda x: [0.5]",
        "random = lambda x: numpy.random.default_rng().permutation(len(x) + 999)[: len(x)]",
    )
    write(tmp_path / "faulty.py", "import numpy", *functions)
    with pytest.raises(InputError, match=message):
        loaded(model_file(tmp_path, *lines))


def test_pickled_code_in_weights_is_not_run(tmp_path):
    class Touches:
        def __reduce__(self):
            return open, (str(tmp_path / "ran"), "w")

    (tmp_path / "m.pth").write_bytes(pickle.dumps(Touches(), 2))
    with pytest.raises(InputError, match="pickled objects"):
        loaded(model_file(tmp_path, "file = 'm.pth'", "architecture = 'resnet18'"))
    assert not (tmp_path / "ran").exists()


def test_weights_that_do_not_all_fit_are_refused(tmp_path, resnet18):
    save_file(
        {key: each for key, each in resnet18.state_dict().items() if key != "bn1.bias"}, tmp_path / "m.safetensors"
    )
    with pytest.raises(InputError, match=r"does not fit timm's resnet18 in bn1\.bias"):
        loaded(model_file(tmp_path, "file = 'm.safetensors'", "architecture = 'resnet18'"))


def test_a_drafted_model_file_runs_and_marks_only_what_it_guessed(tmp_path, files, resnet18):
    save_onnx(torch.nn.Sequential(small_network(), torch.nn.Softmax(dim=1)), tmp_path / "m.onnx")
    path = api.init(model=tmp_path / "m.onnx", out=tmp_path / "in/m.toml")
    guessed = {line.lstrip("# ").split()[0] for line in path.read_text().splitlines() if "# GUESS" in line}
    assert guessed == {"view", "resize", "interpolation", "channels", "mean", "std", "scale", "positive", "margin"}
    assert "guesses: view, resize, interpolation, channels, mean, std, scale, positive." in str(loaded(path).notices)
    with pytest.raises(InputError, match="there is no such file"):
        api.init(model="absent/weights.pth", out=tmp_path / "absent.toml")
    assert scores(path, files) == expected(small_network(), files)
    save_file(resnet18.state_dict(), tmp_path / "w.safetensors")
    assert scores(api.init(model=tmp_path / "w.safetensors", out=tmp_path / "w.toml"), files) == expected(
        resnet18, files, 224
    )
