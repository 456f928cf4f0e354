"""What a pickle names, and torch's checkpoints, both read without running anything that they hold."""

import pickle
import pickletools
import re
import warnings
import zipfile
from _compat_pickle import IMPORT_MAPPING, NAME_MAPPING
from collections import OrderedDict, deque
from contextlib import suppress
from pathlib import Path
from typing import IO, Any

import torch

from pipeline.learning.supplied.forms.form import Unusable, first_bytes, names_in_archive

_OLD_TORCH_MAGIC = bytes.fromhex("8a0a6cfc9c46f9206aa85019")  # before torch 1.6 wrote zip archives
_PICKLES_BEFORE_OLD_TORCH_DATA = 4
_LONGEST_SCAN = 2_000_000  # instructions
_DICTIONARY = re.compile(r"dict|cfgnode|munch|(?<![a-z])config$", re.IGNORECASE)


class Placeholder(list[Any]):
    """Stands in for an object that a checkpoint names, such as its arguments. It keeps attributes, and runs nothing."""

    __hash__ = object.__hash__  # type: ignore[assignment]

    def __init__(self, *arguments: Any) -> None:
        super().__init__()

    def __setstate__(self, state: Any) -> None:
        if isinstance(state, dict):
            vars(self).update(state)


class _PlaceholderDictionary:
    """Stands in for a subclass of dict, such as Lightning's hyperparameters: torch fills only plain dictionaries."""

    def __new__(cls, *arguments: Any) -> Any:
        return OrderedDict()


def is_torch_checkpoint(file: Path) -> bool:
    return "data.pkl" in names_in_archive(file) or _OLD_TORCH_MAGIC in first_bytes(file)[:32]


def pickled_names(file: Path) -> set[str]:
    """The classes and functions that a checkpoint or a plain pickle names, as module.name."""
    if "data.pkl" in names_in_archive(file):
        with zipfile.ZipFile(file) as archive:
            member = next(name for name in archive.namelist() if Path(name).name == "data.pkl")
            with archive.open(member) as opened:
                return _names_in(opened)
    with file.open("rb") as opened:
        count = _PICKLES_BEFORE_OLD_TORCH_DATA if is_torch_checkpoint(file) else 1
        return {name for _ in range(count) for name in _names_in(opened)}


def _names_in(opened: IO[bytes]) -> set[str]:
    names: set[str] = set()
    memo: list[Any] = []
    last_two: deque[Any] = deque(["", ""], maxlen=2)  # From protocol 4 on, a module and a name precede STACK_GLOBAL.
    with suppress(ValueError):  # joblib puts raw arrays among the instructions.
        for _, (operation, argument, _) in zip(range(_LONGEST_SCAN), pickletools.genops(opened), strict=False):
            if operation.name == "GLOBAL":
                module, _, name = str(argument).partition(" ")
                names.add(".".join(NAME_MAPPING.get((module, name), (IMPORT_MAPPING.get(module, module), name))))
            elif operation.name == "STACK_GLOBAL":
                names.add(".".join(map(str, last_two)))
            elif operation.name == "MEMOIZE":
                memo.append(last_two[1])
            elif operation.name.endswith("GET") and isinstance(argument, int) and argument < len(memo):
                last_two.append(memo[argument])
            elif isinstance(argument, str):
                last_two.append(argument)
    return names


def read_checkpoint(file: Path) -> Any:
    """Load a checkpoint by torch's restricted loader, with a placeholder for every object that is no tensor."""
    # torch's own list of allowed names takes precedence over these.
    placeholders: list[Any] = [
        (_PlaceholderDictionary if _DICTIONARY.search(name.rpartition(".")[2]) else Placeholder, name)
        for name in pickled_names(file)
    ]
    try:
        with torch.serialization.safe_globals(placeholders), warnings.catch_warnings(action="ignore"):
            return torch.load(file, "cpu", weights_only=True, mmap=zipfile.is_zipfile(file))
    except pickle.UnpicklingError:
        raise Unusable(
            f"{file.name} holds pickled objects that cannot be read without running code",
            "Save the model's state_dict() alone, with torch.save's default protocol, or export it to ONNX",
        ) from None
    except (EOFError, RuntimeError) as error:
        if isinstance(error, EOFError) or re.search("unexpected EOF|PytorchStreamReader", str(error)):
            raise Unusable.damaged(file, "part of it is missing") from None
        raise
