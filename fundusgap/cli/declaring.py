"""Makes a command of a Python function, so that its defaults and its screening flags are not written again."""

import inspect
from collections.abc import Callable
from typing import Annotated, Any, Concatenate, TypeVar

import typer

from pipeline.config.screening import FLAGS, Flag, flag_of
from pipeline.core.memory import reuse_freed_memory

Result = TypeVar("Result")

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None)


def command(
    function: Callable[..., Result], runs_networks: bool = False
) -> Callable[[Callable[Concatenate[Result, ...], None]], None]:
    """Registers a command that calls `function`, and passes the result to the decorated function to print.

    After that result, the decorated function declares the command's own flags, named as `function`'s keywords.
    The command also gets every screening flag that `function` takes.
    """
    keywords = inspect.signature(function).parameters

    def register(print_result: Callable[Concatenate[Result, ...], None]) -> None:
        _, *declared = inspect.signature(print_result).parameters.values()
        options = {parameter.name: parameter.annotation for parameter in declared}
        for flag in FLAGS.values():
            if flag.keyword in keywords:
                options.setdefault(flag.keyword, _option(flag))

        def call(**arguments: Any) -> None:
            if runs_networks:
                reuse_freed_memory()
            result = function(**{name: value for name, value in arguments.items() if value is not None})
            print_result(result, *(arguments[parameter.name] for parameter in declared))

        vars(call)["__signature__"] = inspect.Signature([_flag(keywords[name], options[name]) for name in options])
        call.__annotations__ = options
        app.command(function.__name__.rstrip("_"), help=print_result.__doc__)(call)

    return register


def _flag(keyword: inspect.Parameter, option: object) -> inspect.Parameter:
    default = None if keyword.default == () else keyword.default
    return keyword.replace(kind=keyword.KEYWORD_ONLY, annotation=option, default=default)


def _option(flag: Flag) -> object:
    option = typer.Option(flag_of(flag.keyword), help=flag.help, metavar=flag.metavar)
    if flag.read is None:
        return Annotated[bool, option]
    return Annotated[list[str] | None, option] if flag.metavar else Annotated[float | None, option]
