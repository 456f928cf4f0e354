"""A TorchScript file, scripted or traced."""

import warnings
from pathlib import Path

import torch

from pipeline.learning.supplied.forms.form import Source, names_in_archive, sha256_of
from pipeline.learning.supplied.forms.torch_network import TorchForm


class ScriptForm(TorchForm):
    kind = "TorchScript file"

    @classmethod
    def recognises(cls, file: Path) -> bool:
        return "constants.pkl" in names_in_archive(file)

    def __init__(self, source: Source) -> None:
        with warnings.catch_warnings(action="ignore"), source.file.open("rb") as opened:  # TorchScript is deprecated.
            super().__init__(
                torch.jit.load(opened, map_location="cpu").eval(), source.given.output_name, source.compute
            )
        self.sha256 = sha256_of(source.file)
