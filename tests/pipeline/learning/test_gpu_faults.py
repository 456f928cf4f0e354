"""What torch and ONNX Runtime do on a GPU, imitated on the processor from their sources."""

import re
import zipfile
from types import SimpleNamespace

import numpy as np
import onnxruntime
import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode

from pipeline.config.model_file import read_model_file
from pipeline.config.settings import ClassifierRecipe, SegmenterRecipe
from pipeline.core.problems import InputError
from pipeline.learning import cost
from pipeline.learning.classifier import ClassifierTask, Crops
from pipeline.learning.compute import Compute, memory_guard, to_device
from pipeline.learning.networks import network_for
from pipeline.learning.supplied.forms.form import Source
from pipeline.learning.supplied.forms.torch_network import TorchForm
from pipeline.learning.supplied.forms.torchscript import ScriptForm
from pipeline.learning.supplied.loading import load_supplied
from pipeline.learning.supplied.model import sample_pictures
from pipeline.learning.training import Training
from tests.drawing import speckles
from tests.supplied import IMAGENET, SIZE, expected, loaded, model_file, photographs, save_onnx, scores, small_network

pytestmark = pytest.mark.filterwarnings("ignore")

CPU, CUDA, MPS, META = (Compute(torch.device(name), bf16=False) for name in ("cpu", "cuda", "mps", "meta"))
EXAMPLE = torch.zeros(2, 3, SIZE, SIZE)
MPS_FULL = "MPS backend out of memory (MPS allocated: 17.9 GiB, other allocations: 1 MiB, max allowed: 18.1 GiB)."


def described(folder, file):
    return model_file(folder, f"file = '{file}'", f"size = {SIZE}", "positive = 1", *IMAGENET)


def scripted(folder, network):
    torch.jit.trace(network.eval(), EXAMPLE).save(folder / "m.pt")
    return described(folder, "m.pt")


class WithConstant(torch.nn.Sequential):
    def forward(self, pictures):
        ones = torch.tensor([1.0, 1.0, 1.0], device=pictures.device).view(1, 3, 1, 1)
        return super().forward(pictures * ones + torch.zeros(1, device=pictures.device))


def tagged_as_cuda(content):
    """A file of torch's, or a part of one, as it is saved from the second card."""
    content = re.sub(rb'\{"type": "cpu", "index": null\}', b'{"type": "cuda", "index": 1}', content)
    content = content.replace(b'torch.device("cpu")', b'torch.device("cuda:1")')
    return content.replace(b"X\x03\x00\x00\x00cpu", b"X\x06\x00\x00\x00cuda:1")


def retag(file):
    with zipfile.ZipFile(file) as archive:
        parts = {name: archive.read(name) for name in archive.namelist()}
    with zipfile.ZipFile(file, "w") as archive:
        for name, content in parts.items():
            if content.startswith(b"PK\x03\x04"):  # the example inputs
                (inner := file.with_name("inner")).write_bytes(content)
                content = retag(inner).read_bytes()
            archive.writestr(name, tagged_as_cuda(content))
    return file


SAVED = {
    "exported.pt2": lambda network, file: torch.export.save(torch.export.export(network, (EXAMPLE,)), file),
    "traced.pt": lambda network, file: torch.jit.trace(network, EXAMPLE).save(file),
    "frozen.pt": lambda network, file: torch.jit.freeze(torch.jit.trace(network, EXAMPLE)).save(file),
}


@pytest.mark.parametrize("name", SAVED)
def test_a_model_saved_on_a_card_runs_on_the_processor(tmp_path, name):
    SAVED[name](WithConstant(small_network()).eval(), tmp_path / name)
    assert b"cuda" in retag(tmp_path / name).read_bytes()
    path, files = described(tmp_path, name), photographs(tmp_path)
    assert scores(path, files) == expected(small_network(), files) and loaded(path).mapped


def on_meta_device(folder, name, network):
    """The graph of a TorchScript file that is opened there, and its constants."""
    SAVED[name](network.eval(), folder / name)
    graph = ScriptForm(Source(read_model_file(described(folder, name)), folder, META))._network.inlined_graph
    return graph, [node.output().toIValue() for node in graph.findAllNodes("prim::Constant")]


def test_frozen_weights_move_to_the_device(tmp_path):
    _, constants = on_meta_device(tmp_path, "frozen.pt", torch.nn.Conv2d(3, 2, SIZE, bias=False))
    assert [value.device for value in constants if isinstance(value, torch.Tensor)] == [META.device]


def test_a_trace_keeps_neither_its_device_nor_tf32(tmp_path):
    graph, constants = on_meta_device(tmp_path, "traced.pt", WithConstant(small_network()))
    assert {value for value in constants if isinstance(value, torch.device)} == {META.device}
    assert [node.inputsAt(12).toIValue() for node in graph.findAllNodes("aten::_convolution")] == [False, False]


class WithoutDeterministicPooling(TorchDispatchMode):
    """As CUDA's backward pass of adaptive pooling."""

    def __torch_dispatch__(self, operator, types, arguments=(), options=None):
        if "adaptive_avg_pool2d_backward" in str(operator) and torch.get_deterministic_debug_mode() == 2:
            raise RuntimeError("adaptive_avg_pool2d_backward_cuda does not have a deterministic implementation")
        return operator(*arguments, **options or {})


def test_grad_cam_passes_through_pooling_that_has_no_deterministic_algorithm(tmp_path):
    network = small_network()
    network.insert(4, torch.nn.AdaptiveAvgPool2d(5))
    path = scripted(tmp_path, network)
    with WithoutDeterministicPooling():
        with CPU.repeatable():
            model = loaded(path)
        assert model.mapped and not model.notices
        with CPU.repeatable(strict=True):
            model = loaded(path)
    assert not model.mapped
    assert re.match("Grad-CAM fails for m on cpu .*deterministic.* by occlusion", str(*model.notices))


def test_training_stays_strict_within_a_command_and_the_callers_mode_comes_back():
    with CPU.repeatable():
        with CPU.repeatable(strict=True):
            assert torch.get_deterministic_debug_mode() == 2
        assert torch.get_deterministic_debug_mode() == 1
    assert torch.get_deterministic_debug_mode() == 0


def tf32_switches():
    backends = torch.backends
    return [part.fp32_precision for part in (backends.cudnn.conv, backends.cudnn.rnn, backends.cuda.matmul)]


@pytest.mark.parametrize("callers_choice", ["none", "older switch", "newer switch"])
def test_a_model_may_read_torchs_tf32_switches_and_the_callers_choice_comes_back(callers_choice):
    with CPU.repeatable():  # which undoes what this test sets
        torch.backends.cudnn.allow_tf32 = True
        if callers_choice == "older switch":
            torch.set_float32_matmul_precision("high")
        if callers_choice == "newer switch":
            torch.backends.cuda.matmul.fp32_precision, torch.backends.cudnn.conv.fp32_precision = "tf32", "ieee"
        before = tf32_switches()
        with CPU.repeatable():
            assert tf32_switches() == ["ieee"] * 3 and torch.get_float32_matmul_precision() == "highest"
            with torch.backends.cudnn.flags(enabled=False):
                pass
            assert not torch.backends.cudnn.allow_tf32 and not torch.backends.cuda.matmul.allow_tf32
        assert tf32_switches() == before
        if callers_choice == "older switch":
            assert torch.get_float32_matmul_precision() == "high"


@pytest.mark.parametrize("listed", [False, True])
def test_onnx_without_a_working_cuda_provider_is_known_to_run_on_the_processor(tmp_path, monkeypatch, listed):
    providers, session = ["CPUExecutionProvider"], onnxruntime.InferenceSession
    offered = ["CUDAExecutionProvider", *providers] if listed else providers
    monkeypatch.setattr(onnxruntime, "get_available_providers", lambda: offered)
    monkeypatch.setattr(onnxruntime, "InferenceSession", lambda file, options, _: session(file, options, providers))
    save_onnx(small_network(), tmp_path / "m.onnx")
    path = described(tmp_path, "m.onnx")
    model = load_supplied(path, read_model_file(path), CUDA)
    assert model.form.device == "cpu" and model.form.concurrent
    assert re.match("m runs on the processor, not on cuda.*onnxruntime-gpu", str(*model.notices))
    assert not loaded(path).notices


def test_onnx_with_the_cuda_provider_is_known_to_run_on_the_card(tmp_path, monkeypatch):
    class OnCard(onnxruntime.InferenceSession):
        def __init__(self, file, options, providers):
            self.asked = providers
            super().__init__(file, options, providers[1:])

        def get_providers(self):
            return [self.asked[0][0], self.asked[1]]

    monkeypatch.setattr(onnxruntime, "get_available_providers", lambda: ["CUDAExecutionProvider"])
    monkeypatch.setattr(onnxruntime, "InferenceSession", OnCard)
    save_onnx(small_network(), tmp_path / "m.onnx")
    path = described(tmp_path, "m.onnx")
    model = load_supplied(path, read_model_file(path), Compute(torch.device("cuda:1"), bf16=False))
    assert (model.form.device, model.form.concurrent, model.notices) == ("cuda:1", False, ())
    assert model.form._session.asked[0][1] == {"device_id": 1, "use_tf32": 0}


@pytest.mark.skipif(torch.backends.mps.is_available(), reason="needs a device that fails")
def test_a_model_that_fails_only_on_the_gpu_runs_on_the_processor_with_a_notice(tmp_path):
    path = scripted(tmp_path, small_network())
    model = load_supplied(path, read_model_file(path), MPS)
    assert model.form.device == "cpu" and model.mapped
    assert str(*model.notices).startswith("m runs on the processor, not on mps. On the GPU, the model cannot be loaded")


@pytest.mark.parametrize(
    "error",
    [
        torch.OutOfMemoryError("CUDA out of memory."),
        RuntimeError(MPS_FULL),
        RuntimeError("CUDA error: CUBLAS_STATUS_ALLOC_FAILED when calling `cublasCreate(handle)`"),
    ],
)
def test_running_out_of_gpu_memory_stops_with_a_fix_and_is_never_a_refusal(tmp_path, monkeypatch, error):
    def fail(*_):
        raise error

    with pytest.raises(InputError, match="most_at_once"), memory_guard(SegmenterRecipe()), CPU.repeatable(strict=True):
        fail()
    with pytest.raises(InputError, match=r"ran out of memory.*--device cpu"), CPU.repeatable():
        fail()
    model = loaded(scripted(tmp_path, small_network()))
    monkeypatch.setattr(TorchForm, "run", fail)
    with pytest.raises(InputError, match="ran out of memory"):
        model.predict_altered([model.sized(sample_pictures()[0])])


def test_another_error_is_not_called_a_lack_of_memory():
    with pytest.raises(RuntimeError, match="shapes"), memory_guard(SegmenterRecipe()), CPU.repeatable():
        raise RuntimeError("mat1 and mat2 shapes cannot be multiplied")


def test_a_batch_goes_to_a_card_from_pinned_memory_without_blocking(monkeypatch):
    pinned = SimpleNamespace(to=lambda device, non_blocking=False: ("pinned", non_blocking))
    monkeypatch.setattr(torch.Tensor, "pin_memory", lambda _: pinned)
    monkeypatch.setattr(torch.Tensor, "to", lambda _, device, non_blocking=False: ("pageable", non_blocking))
    batch, training_set = np.zeros((16, 128, 128, 3), np.uint8), np.zeros((3000, 128, 128, 3), np.uint8)
    assert to_device(batch, CUDA.device) == ("pinned", True)
    assert to_device(training_set, CUDA.device) == to_device(batch, MPS.device) == ("pageable", False)


def test_a_training_step_reads_nothing_back_from_the_device(tiny, monkeypatch):
    """A tensor on the meta device has no values, so that reading one raises."""
    recipe = ClassifierRecipe(size=64, spoil=True, batch_size=2, gradient_limit=1)
    crops = Crops([speckles(0, (64, 64))] * 2, np.array([True, False]), ["a"] * 2)
    training = Training(network_for(recipe), ClassifierTask(crops, crops, recipe, META, 0))
    monkeypatch.setattr(training._optimiser, "step", lambda: None)  # Fused Adam has no kernel for that device.
    training.step()
    assert training.record.step == 1


def test_a_macs_gpu_is_waited_for_before_the_clock_is_read(tiny, monkeypatch):
    events = []
    monkeypatch.setattr(torch.mps, "synchronize", lambda: events.append("wait"))
    monkeypatch.setattr(cost, "time", SimpleNamespace(perf_counter=lambda: events.append("clock") or len(events)))
    monkeypatch.setattr(cost, "Compute", lambda *_: CPU)  # for the network
    cost.measure_cost(ClassifierRecipe(size=64), 2, MPS)
    assert events == ["wait", "clock"] * 20
