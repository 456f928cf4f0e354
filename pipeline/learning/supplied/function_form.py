"""A Python function: RGB arrays in, one score each out."""

import inspect
import pkgutil
import sys
from pathlib import Path
from typing import Any

import numpy as np

from pipeline.core.arrays import Floats
from pipeline.core.screening_terms import UNGRADABLE
from pipeline.learning.supplied.form import Form, Outputs, Unusable, sha256_of

REFUSED = -np.finfo(float).max  # in place of a score; NaN is a fault


class FunctionForm(Form):
    kind = "Python function"
    raw = True

    def __init__(self, name: str, folder: Path) -> None:
        """Its module is looked for beside the model file first."""
        module = name.partition(":")[0]
        own = folder.resolve() / f"{module}.py"
        if own.is_file() and module in sys.modules:  # It may have been edited, or be another folder's.
            if module in sys.stdlib_module_names or hasattr(sys.modules[module], "__path__"):
                raise Unusable(f"{own.name} has the name of a library", "Rename it")
            del sys.modules[module]
        sys.path.insert(0, str(folder.resolve()))
        try:
            self._function = pkgutil.resolve_name(name)
        finally:
            sys.path.remove(str(folder.resolve()))
        self.sha256 = sha256_of(Path(inspect.getfile(sys.modules[module])))

    def declared(self) -> dict[str, Any]:
        return {"layout": "nhwc"}

    def run(self, batch: Any, direction: Floats | None = None) -> Outputs:
        given = self._function(batch)
        scores = given.tolist() if hasattr(given, "tolist") else list(given)
        numbers = [REFUSED if isinstance(each, str) and each == UNGRADABLE else each for each in scores]
        return Outputs(np.array(numbers, float).reshape(len(numbers), -1))
