"""A program of torch's operators, as `torch.export` saves it."""

import os
import zipfile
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
        # Left to itself, torch falls back to running whatever a pickle holds.
        with mock.patch.dict(os.environ, TORCH_FORCE_WEIGHTS_ONLY_LOAD="1"), file.open("rb") as opened:
            program = move_to_device_pass(torch.export.load(opened), compute.device)
        wanted = [node for node in program.graph.nodes if node.name in program.graph_signature.user_inputs]
        if len(wanted) != 1:
            raise Unusable(f"it wants {len(wanted)} inputs", "Wrap it in a Python function that takes pictures alone")
        super().__init__(program.module(), source.given.output_name, compute)
        self.sha256, self._shape = sha256_of(file), list(wanted[0].meta["val"].shape)
        self.batch = self._shape[0] if isinstance(self._shape[0], int) else None

    def declared(self) -> Keys:
        return declared_by_shape(self._shape)
