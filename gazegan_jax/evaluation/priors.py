"""A centre bias of the user's, to take the place of the one that a model learned."""

import os
from pathlib import Path
from typing import Any

import numpy as np

from gazegan_jax.data.loading import load_dataset
from gazegan_jax.data.pictures import read_map
from gazegan_jax.errors import InputError
from gazegan_jax.evaluation.center_bias import FittedCenterBias


def _values(given: Any) -> np.ndarray:
    if not isinstance(given, str | os.PathLike):
        return given
    if Path(given).is_file():
        return read_map(Path(given))
    return FittedCenterBias(load_dataset(os.fspath(given))).grid("")


def read_prior(given: Any) -> np.ndarray:
    """Weights with peak 1, from a map or its logarithms, a file of either, or a dataset's gaze."""
    name = given if isinstance(given, str | os.PathLike) else "center_bias"
    values = np.asarray(_values(given))
    if values.ndim != 2 or not values.size or values.dtype.kind not in "biuf":
        raise InputError(f"{name}: a centre bias has rows and columns of numbers")
    values = values.astype(np.float32)
    if values.min() < 0 and values.max() <= 0:
        values = np.exp(values - values.max())
    if not (np.isfinite(values).all() and values.min() >= 0 and values.any()):
        raise InputError(
            f"{name}: a centre bias is finite weights of 0 or more, not all 0; "
            "or log densities, which are 0 or less"
        )
    return values / values.max()
