"""Dataclass fields that users set from Python, flags or a file, and their checks."""

import math
from dataclasses import Field, field, fields
from pathlib import Path
from types import UnionType
from typing import Any, Literal, Union, get_args, get_origin

from gazegan_jax.errors import InputError


def setting(
    default: Any,
    doc: str,
    *,
    least: float = -math.inf,
    below: float = math.inf,
    may_change: bool = False,
) -> Any:
    """A field with its help text and limits. Only one that `may_change` can differ on resuming."""
    limits = {"least": least, "below": below}
    return field(default=default, metadata={"doc": doc, "may_change": may_change, **limits})


def settings_of(owner: Any) -> dict[str, Field]:
    """The fields of a dataclass that were made with `setting`."""
    return {one.name: one for one in fields(owner) if "doc" in one.metadata}


def alternatives(kind: Any) -> tuple[Any, tuple[Any, ...]]:
    """A setting's main type and the values allowed beside it: None, or words such as "all"."""
    if get_origin(kind) not in (Union, UnionType):
        return kind, ()
    main, *others = get_args(kind)
    return main, tuple(value for other in others for value in get_args(other) or [None])


def _typed(name: str, value: Any, kind: Any) -> Any:
    kind, others = alternatives(kind)
    if value in others:
        return value
    if get_origin(kind) is tuple:
        items = value if isinstance(value, tuple | list) else [value]
        return tuple(_typed(name, item, get_args(kind)[0]) for item in items)
    if get_origin(kind) is Literal:
        if value not in get_args(kind):
            raise InputError(f"{name} is one of {', '.join(get_args(kind))}, not {value!r}")
        return value
    accepted = {float: (int, float), str: (str, Path)}.get(kind, kind)
    if isinstance(value, bool) or not isinstance(value, accepted):
        raise InputError(f"{name} must be of type {kind.__name__}, not {value!r}")
    return kind(value)


def check_settings(owner: Any) -> None:
    """Give each setting of a frozen dataclass the type of its annotation, or refuse it."""
    for name, one in settings_of(owner).items():
        value = _typed(name, getattr(owner, name), one.type)
        least, below = one.metadata["least"], one.metadata["below"]
        for number in value if isinstance(value, tuple) else (value,):
            if isinstance(number, int | float) and not least <= number < below:
                limit = f"below {below}" if number >= below else f"at least {least}"
                raise InputError(f"{name} must be {limit}, not {value}")
        object.__setattr__(owner, name, value)
