"""A program of torch's operators, as `torch.export` saves it."""

import os
import zipfile
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from unittest import mock

import torch

from pipeline.learning.supplied.forms.form import (
    Keys,
    Source,
    Unusable,
    declared_by_shape,
    names_in_archive,
    sha256_of,
)
from pipeline.learning.supplied.forms.torch_network import TorchForm

_PROCESSOR = torch.device("cpu")


class ExportedForm(TorchForm):
    kind = "exported torch program"
    least_batch = 2

    @classmethod
    def recognises(cls, file: Path) -> bool:
        return bool(names_in_archive(file) & {"archive_format", "serialized_exported_program.json"})

    def __init__(self, source: Source) -> None:
        from torch.export.passes import move_to_device_pass

        file, compute = source.file, source.compute
        with zipfile.ZipFile(file) as archive:
            if any("opaque_obj" in name or "custom_obj" in name for name in archive.namelist()):
                raise Unusable("it holds pickled objects, which could run code", "Export it with tensors alone")
        program = move_to_device_pass(_load_on_processor(file), compute.device)
        wanted = [node for node in program.graph.nodes if node.name in program.graph_signature.user_inputs]
        if len(wanted) != 1:
            raise Unusable(f"it wants {len(wanted)} inputs", "Wrap it in a Python function that takes pictures alone")
        super().__init__(program.module(), source.given.output_name, compute)
        self.sha256, self._shape = sha256_of(file), list(wanted[0].meta["val"].shape)
        self.batch = self._shape[0] if isinstance(self._shape[0], int) else None

    def declared(self) -> Keys:
        return declared_by_shape(self._shape)


def _load_on_processor(file: Path) -> torch.export.ExportedProgram:
    """`torch.export.load` has no map_location: it puts each tensor on the device that it was saved from."""
    from torch._export.serde import serialize
    from torch.export.pt2_archive import _package

    with ExitStack() as patches, file.open("rb") as opened:
        # Left to itself, torch falls back to running whatever a pickle holds.
        patches.enter_context(mock.patch.dict(os.environ, TORCH_FORCE_WEIGHTS_ONLY_LOAD="1"))
        patches.enter_context(mock.patch.object(torch, "load", partial(torch.load, map_location="cpu")))
        for module in (serialize, _package):
            patches.enter_context(mock.patch.object(module, "deserialize_device", lambda _: _PROCESSOR, create=True))
        return torch.export.load(opened)
