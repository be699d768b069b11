"""A user's own module and losses, and how a run remembers which they were."""

import math
from dataclasses import dataclass, field, fields
from functools import partial
from typing import Any

import flax.linen as nn

from gazegan_jax import losses as built_in
from gazegan_jax.errors import InputError
from gazegan_jax.losses import WeightedLosses

_TAKEN = (*built_in.Weights._fields, "adversarial", "generator", "discriminator", "loss", "step")


def _plain(value: Any) -> Any:
    """A value as JSON can hold it, and as it will be again in another process."""
    if isinstance(value, tuple | list):
        return [_plain(item) for item in value]
    if isinstance(value, nn.Module):
        own = (one.name for one in fields(value) if one.name not in ("parent", "name"))
        return {"name": _name(value), **{name: _plain(getattr(value, name)) for name in own}}
    if isinstance(value, partial):
        keywords = {name: _plain(x) for name, x in value.keywords.items()}
        return {"name": _name(value.func), "arguments": _plain(value.args), **keywords}
    return value if isinstance(value, bool | int | float | str | None) else _name(value)


def _name(code: Any) -> str:
    """Without its module, which is `__main__` in a script and another when that is imported."""
    return getattr(code, "__name__", type(code).__name__)


def describe_generator(generator: nn.Module) -> dict[str, Any]:
    return {"module": type(generator).__module__, "generator": _plain(generator)}


def check_generator(source: object, recorded: dict[str, Any], generator: nn.Module | None) -> None:
    """Refuse any module but the one that was trained. Fields added to it since do not count."""
    old = recorded["generator"]
    if generator is None:
        module = "MODULE" if recorded["module"] == "__main__" else recorded["module"]
        raise InputError(
            f"{source}: its model is a module of your own; pass --generator "
            f"{module}:{old['name']}, or generator={old['name']}() in Python"
        )
    new = _plain(generator)
    for name in (name for name in old if new.get(name, old[name]) != old[name]):
        raise InputError(f"{source}: the generator's {name} was {old[name]}, not {new[name]}")


@dataclass(frozen=True)
class UserCode:
    generator: nn.Module | None = None
    losses: WeightedLosses = field(default_factory=dict)

    def __post_init__(self) -> None:
        if not isinstance(self.generator, nn.Module | None):
            raise InputError(f"a generator is an instance of a Linen module, not {self.generator}")
        for name, term in self.losses.items():
            if name in _TAKEN:
                raise InputError(f"the logs already have a term named {name}; choose another name")
            if not (isinstance(term, tuple | list) and len(term) == 2 and callable(term[0])):
                raise InputError(f"the loss {name} must be a pair of a function and its weight")
            if not (isinstance(term[1], int | float) and math.isfinite(term[1])):
                raise InputError(f"the weight of the loss {name} must be a number, not {term[1]}")

    def facts(self) -> dict[str, Any]:
        """What the run's record keeps."""
        return {
            "user_generator": self.generator and describe_generator(self.generator),
            "user_losses": {
                name: {"function": _plain(function), "weight": weight}
                for name, (function, weight) in self.losses.items()
            },
        }

    def check_resumes(self, source: object, record: dict[str, Any]) -> None:
        if record.get("user_generator"):
            check_generator(source, record["user_generator"], self.generator)
        old, new = record.get("user_losses", {}), self.facts()["user_losses"]
        for name in sorted(old.keys() | new.keys()):
            if old.get(name) != new.get(name):
                was, now = (
                    "{function} at weight {weight:g}".format(**terms[name])
                    if name in terms
                    else "absent"
                    for terms in (old, new)
                )
                raise InputError(
                    f"{source}: cannot resume: the loss {name} was {was}, and now is {now}; "
                    "pass the same --loss as before"
                )
