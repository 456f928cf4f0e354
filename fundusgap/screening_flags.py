"""The screening flags of `pipeline.config.screening`, as keywords of the functions."""

import inspect
from collections.abc import Callable, Mapping
from typing import Any, TypeVar

from fundusgap.arguments import as_pairs
from pipeline.config.screening import FLAGS, ScreeningKeywords, ScreeningSettings

Function = TypeVar("Function", bound=Callable[..., Any])
_HOW_TO_GIVE = """
    Screening keywords. A flag that can be repeated takes a list, or a mapping: threshold={"vendor": 0.42} and
    bands={"age": [40, 60, 80]}.
"""


def takes_screening_keywords(function: Function) -> Function:
    """Spells out a function's `**screening` in its signature and docstring, for `help` and for notebooks."""
    signature = inspect.signature(function)
    named = [parameter for parameter in signature.parameters.values() if parameter.kind != parameter.VAR_KEYWORD]
    types = ScreeningKeywords.__annotations__
    keywords = [
        inspect.Parameter(
            flag.keyword,
            inspect.Parameter.KEYWORD_ONLY,
            default=None if flag.read else False,
            annotation=types[flag.keyword],
        )
        for flag in FLAGS.values()
    ]
    vars(function)["__signature__"] = signature.replace(parameters=[*named, *keywords])
    lines = [f"`{flag.keyword}`: {flag.help}" for flag in FLAGS.values()]
    function.__doc__ = "\n".join([inspect.getdoc(function) or "", "", inspect.cleandoc(_HOW_TO_GIVE), *lines])
    return function


def as_screening(keywords: Mapping[str, object]) -> ScreeningSettings:
    if unknown := keywords.keys() - ScreeningKeywords.__annotations__.keys():
        raise TypeError(f"got an unexpected keyword argument {min(unknown)!r}")
    given = {}
    for key, flag in FLAGS.items():
        value = keywords.get(flag.keyword)
        if value is not None and (flag.read or value):
            given[key] = as_pairs(value)
    return ScreeningSettings.from_flags(given)
