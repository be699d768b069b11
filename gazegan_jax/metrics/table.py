"""Every metric by the name that scores go by. Adding one takes a function and a row."""

import inspect
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

from gazegan_jax.errors import InputError
from gazegan_jax.metrics import distribution, location, transport
from gazegan_jax.shapes import Array


@dataclass(frozen=True)
class Metric:
    """Its function's parameters say what it needs, after the prediction.

    They are any of `fixations`, `weights`, `others`, `other_weights`, `baseline`, `ordered`,
    `density`, `mask` and `protocol`, with the meanings that they have in this package.

    Attributes:
        group: A name that asks for several metrics at once.
        on_host: Whether it takes unpadded NumPy maps, and cannot be compiled.
    """

    function: Callable[..., Any]
    group: str | None = None
    lower_is_better: bool = False
    on_host: bool = False

    @cached_property
    def needs(self) -> tuple[str, ...]:
        return tuple(inspect.signature(self.function).parameters)[1:]


def _thresholded(measure: str, index: int, prediction: Array, density: Array, mask: Any) -> Array:
    return distribution.thresholded(prediction, density, mask=mask)[measure][..., index]


METRICS = {
    "auc": Metric(location.auc, "default"),
    "auc_judd": Metric(location.auc_judd, "default"),
    "auc_borji": Metric(location.auc_borji, "default"),
    "sauc": Metric(location.sauc, "default"),
    "nss": Metric(location.nss, "default"),
    "cc": Metric(distribution.cc, "default"),
    "sim": Metric(distribution.sim, "default"),
    "kl": Metric(distribution.kl, "default", lower_is_better=True),
    "ig": Metric(location.ig, "default"),
    **{
        f"{measure}_{level}": Metric(partial(_thresholded, measure, index), "thresholded")
        for measure in ("precision", "recall", "dm", "f")
        for index, level in enumerate(distribution.THRESHOLDS)
    },
    "histogram_correlation": Metric(distribution.histogram_correlation, "histogram"),
    "histogram_chi_square": Metric(
        distribution.histogram_chi_square, "histogram", lower_is_better=True
    ),
    "emd": Metric(transport.emd, lower_is_better=True, on_host=True),
}


def needing(what: str, names: Iterable[str]) -> list[str]:
    """Those of the named metrics that take an argument."""
    return [name for name in names if what in METRICS[name].needs]


def expand(names: str | Iterable[str] | None) -> tuple[str, ...]:
    """Metric names, in their usual order, from names of metrics and of groups of them."""
    chosen: set[str] = set()
    for given in [names] if isinstance(names, str) else names or ["default"]:
        for asked in filter(None, given.lower().replace("-", "_").split(",")):
            found = [name for name, metric in METRICS.items() if asked in (name, metric.group)]
            if not found:
                single = [name for name, one in METRICS.items() if one.group in (None, "default")]
                groups = dict.fromkeys(one.group for one in METRICS.values() if one.group)
                known = ", ".join([*single, *groups])
                raise InputError(f"no metric is called {asked!r}; choose among {known}")
            chosen.update(found)
    return tuple(name for name in METRICS if name in chosen)
