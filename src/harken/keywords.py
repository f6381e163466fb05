"""Turn the declarations in `harken.options` into a function's keywords, defaults and documentation."""

import inspect
import textwrap
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import wraps
from inspect import Parameter
from typing import Annotated, Any, get_args, get_origin

from harken.errors import UsageError

_EXAMPLE = "\n\nExample:"


@dataclass(frozen=True)
class Option:
    """Describes one option for both Python and the command line. It goes in `Annotated`, after the type."""

    help: str
    default: Any = None
    """The default in a group. A parameter that a function lists itself has the default written there."""
    cli_type: Any = None
    """What is typed on the command line, if that is not the Python type."""
    cli_help: str = ""
    """A sentence to add on the command line."""
    metavar: str | None = None
    scoring: bool = False
    """Whether it changes a file's scores. Workers are given such options, and a survey remembers them."""


def declaration(annotation: Any) -> tuple[Any, Option | None]:
    """Split an annotation into its type and its `Option`, if it has one."""
    if get_origin(annotation) is Annotated and isinstance(option := get_args(annotation)[1], Option):
        return get_args(annotation)[0], option
    return annotation, None


def members(group: Any) -> dict[str, Option]:
    """The options of a group, by name."""
    return {name: get_args(annotation)[1] for name, annotation in group.__annotations__.items()}


def parameters(function: Callable[..., Any]) -> Iterator[Parameter]:
    """A function's parameters, with `**options: Unpack[Group]` replaced by the group's members."""
    for parameter in inspect.signature(function).parameters.values():
        if parameter.kind is not Parameter.VAR_KEYWORD:
            yield parameter
            continue
        (group,) = get_args(parameter.annotation)
        for name, option in members(group).items():
            annotation = group.__annotations__[name]
            yield Parameter(name, Parameter.KEYWORD_ONLY, default=option.default, annotation=annotation)


def with_options[**P, R](function: Callable[P, R]) -> Callable[P, R]:
    """Give a public function the keywords of its group, and document each declared option under `Args`.

    The function receives every member of the group. A keyword that is not a member raises `TypeError`.
    """
    plain, documented = [], []
    for parameter in parameters(function):
        kind, option = declaration(parameter.annotation)
        plain.append(parameter.replace(annotation=kind))
        if option:
            documented.append(
                textwrap.fill(
                    f"{parameter.name}: {option.help}", 100, initial_indent=" " * 4, subsequent_indent=" " * 8
                )
            )
    signature = inspect.signature(function).replace(parameters=plain)

    @wraps(function)
    def call(*args: P.args, **keywords: P.kwargs) -> R:
        bound = signature.bind(*args, **keywords)
        bound.apply_defaults()
        return function(*bound.args, **bound.kwargs)

    text, heading, example = inspect.cleandoc(function.__doc__ or "").partition(_EXAMPLE)
    lines = [text if "\n\nArgs:" in text else f"{text}\n\nArgs:", *documented]
    call.__doc__ = "\n".join(lines) + heading + example
    vars(call)["__signature__"] = signature
    return call


def select(options: Mapping[str, Any], group: Any) -> dict[str, Any]:
    """Those of `options` that belong to a smaller group."""
    return {name: options[name] for name in group.__annotations__ if name in options}


def given(options: Mapping[str, Any], group: Any) -> dict[str, Any]:
    """The members of a group to which the user gave something other than the default."""
    return {
        name: value
        for name, option in members(group).items()
        if (value := options.get(name, option.default)) is not option.default
        and (option.default is None or value != option.default)
    }


def refuse(reason: str, **options: object) -> None:
    """Stop if any of these options was given, as it would be ignored. `reason` follows "does not apply"."""
    for name, value in options.items():
        if value is not None and value is not False:
            raise UsageError(f"`{name}` does not apply {reason}. Leave it out.")
