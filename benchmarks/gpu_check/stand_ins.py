"""A GPU machine often has torch and its companions alone, and no way to install more.

The networks' modules import a few other packages, to read and validate users' files. The check has only its own
settings, which need no validation, so these stand in for any of those packages that is missing.
"""

import json
import sys
from collections.abc import Callable, Collection
from importlib.util import find_spec
from types import ModuleType
from typing import Any, Self
from unittest.mock import MagicMock

NEVER_CALLED = ("charset_normalizer", "pandas", "psutil", "python_calamine", "threadpoolctl", "tomlkit")


def stand_in_for_missing_packages() -> None:
    """Libraries that look for these packages still find none: only fundusgap's modules get the stand-ins."""
    stand_ins: dict[str, Any] = {name: MagicMock() for name in NEVER_CALLED} | {"pydantic": _pydantic()}
    missing = {name: module for name, module in stand_ins.items() if not find_spec(name)}
    import torchvision  # noqa: F401 - so that its search for optional packages comes first

    sys.modules.update(missing)
    try:
        import benchmarks.gpu_check.page  # noqa: F401
    finally:
        for name in missing:
            del sys.modules[name]


class UnvalidatedModel:
    """As much of pydantic's BaseModel as holds settings."""

    def __init__(self, **given: Any) -> None:
        self._given = set(given)
        for name, kind in self._fields().items():
            value = given[name] if name in given else getattr(self, name)
            is_section = isinstance(kind, type) and issubclass(kind, UnvalidatedModel) and isinstance(value, dict)
            setattr(self, name, kind(**value) if is_section else value)

    @classmethod
    def _fields(cls) -> dict[str, Any]:
        return {name: kind for base in cls.__mro__[::-1] for name, kind in getattr(base, "__annotations__", {}).items()}

    @classmethod
    def model_validate(cls, values: dict[str, Any]) -> Self:
        return cls(**values)

    def model_dump(
        self,
        include: Collection[str] | None = None,
        exclude: Collection[str] = (),
        exclude_unset: bool = False,
        exclude_none: bool = False,
        **_: Any,
    ) -> dict[str, Any]:
        names = [name for name in self._fields() if name not in exclude and (include is None or name in include)]
        values = {name: getattr(self, name) for name in names if name in self._given or not exclude_unset}
        return {name: value for name, value in values.items() if value is not None or not exclude_none}

    def model_dump_json(self, **options: Any) -> str:
        return json.dumps(self.model_dump(**options))


def _pydantic() -> ModuleType:
    def field(default: Any = None, default_factory: Callable[[], Any] | None = None, **_: Any) -> Any:
        return default_factory() if default_factory else default

    def validator(*_: Any, **__: Any) -> Callable[[Any], Any]:
        return lambda function: function

    module = ModuleType("pydantic")
    vars(module).update(BaseModel=UnvalidatedModel, Field=field, ConfigDict=dict, ValidationError=ValueError)
    vars(module).update(dict.fromkeys(["BeforeValidator", "field_validator", "model_validator"], validator))
    return module
