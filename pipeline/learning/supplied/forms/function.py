"""A Python function: RGB arrays in, one score each out."""

import inspect
import pkgutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np

from pipeline.core.arrays import Floats
from pipeline.core.screening_terms import UNGRADABLE
from pipeline.learning.supplied.forms.form import Form, Keys, Outputs, Source, Unusable, sha256_of
from pipeline.learning.supplied.forms.opened_files import noting_files
from pipeline.tables.paths import is_file

REFUSED = -np.finfo(float).max  # in place of a score; NaN is a fault
_NOT_THE_MODELS = {*sys.stdlib_module_names, "__main__", "fundusgap", "pipeline", "dashboard"}


class LocalModules:
    """The modules beside a model file, which only that model sees: two versions of a model have the same names."""

    def __init__(self, folder: Path) -> None:
        self._folder, self._modules = folder.resolve(), dict[str, ModuleType]()
        self._names = {path.stem for path in self._folder.iterdir() if path.suffix == ".py" or path.is_dir()}

    @contextmanager
    def imported(self) -> Iterator[None]:
        others = self._taken_out()
        sys.modules.update(self._modules)
        sys.path.insert(0, str(self._folder))
        try:
            yield
        finally:
            sys.path.remove(str(self._folder))
            self._modules = self._taken_out()
            sys.modules.update(others)

    def files(self) -> list[Path]:
        return sorted(Path(file) for module in self._modules.values() if (file := getattr(module, "__file__", None)))

    def _taken_out(self) -> dict[str, ModuleType]:
        names = {name for name in self._names & sys.modules.keys() if not is_library(name)}
        return {name: sys.modules.pop(name) for name in list(sys.modules) if name.partition(".")[0] in names}


def is_library(name: str) -> bool:
    """Whether an imported module belongs to Python, to an installed package or to fundusgap."""
    place = Path(getattr(sys.modules.get(name), "__file__", None) or "")
    return name in _NOT_THE_MODELS or bool({"site-packages", "dist-packages"} & set(place.parts))


class FunctionForm(Form):
    key = "function"
    kind = "Python function"
    device = None
    raw = True
    hidden_state: str | None = None

    def __init__(self, source: Source) -> None:
        """Import the function. Its module is looked for beside the model file first."""
        name, folder = source.given.function or "", source.folder
        module, self._local_modules = name.partition(":")[0], LocalModules(folder)
        self._files_read: set[Path] = set()
        if (folder / f"{module}.py").is_file() and module in sys.modules and is_library(module):
            raise Unusable(f"{module}.py has the name of a library", "Rename it")
        with self._local_modules.imported(), noting_files(self._files_read):
            self._function = pkgutil.resolve_name(name)
            file = Path(inspect.getfile(sys.modules[module]))
        self.sha256 = sha256_of(file, *(other for other in self._local_modules.files() if other != file))

    def declared(self) -> Keys:
        return {"layout": "nhwc"}

    def files_read(self) -> list[Path]:
        """The files read so far, except the system's and modules, which only their first importer reads."""
        files = (file for file in self._files_read if file.suffix not in (".py", ".pyc") and is_file(file))
        return sorted(file for file in files if file.parts[1] not in ("proc", "sys"))

    def run(self, batch: Any, direction: Floats | None = None) -> Outputs:
        with self._local_modules.imported(), noting_files(self._files_read):
            given = self._function(batch)
            scores = given.tolist() if hasattr(given, "tolist") else list(given)
        numbers = [REFUSED if isinstance(score, str) and score == UNGRADABLE else score for score in scores]
        return Outputs(np.array(numbers, float).reshape(len(numbers), -1))
