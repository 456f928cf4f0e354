"""A frozen backbone's cells, kept so that last layers which are fitted later get their maps without another pass."""

import os
import threading
from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import IO

import numpy as np
import torch

from pipeline.core.arrays import Floats
from pipeline.learning.networks import Look


class KeptCells:
    """In a file and in 16 bits, since they take ten times the room of features. Keys are digests of pictures."""

    def __init__(self, file: IO[bytes], wanted: Collection[str]) -> None:
        self._file, self._wanted = file, wanted
        self._places: dict[str, int] = {}
        self._writing = threading.Lock()
        self._layout = Look(torch.empty(0))  # a look at no picture

    def __contains__(self, key: str) -> bool:
        return key in self._places

    def add(self, keys: Sequence[str], look: Look) -> None:
        """A backbone that has no cells leaves only its keys."""
        cells = None if look.cells is None else look.cells.half().cpu()
        with self._writing:
            if cells is not None and look.shares is not None:
                self._layout = Look(torch.empty(0), cells[:0].clone(), look.shares.cpu(), look.patches)
            for place, key in enumerate(keys):
                if key in self._wanted and key not in self._places:
                    self._places[key] = self._file.seek(0, os.SEEK_END)
                    self._file.write(b"" if cells is None else cells[place].numpy().tobytes())

    def look(self, keys: Sequence[str], features: Sequence[Floats]) -> Look:
        """The backbone's look at these pictures, which have these features."""
        look = replace(self._layout, features=torch.from_numpy(np.stack(features)))
        if look.cells is None:
            return look
        cells = np.empty((len(keys), look.cells.shape[1:].numel()), np.float16)
        for key, row in zip(keys, cells, strict=True):
            self._file.seek(self._places[key])
            row[:] = np.frombuffer(self._file.read(row.nbytes), np.float16)
        return replace(look, cells=torch.from_numpy(cells).float().unflatten(1, look.cells.shape[1:]))
