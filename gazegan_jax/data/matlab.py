"""MATLAB files."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from gazegan_jax.errors import InputError


@contextmanager
def _opened(path: Path) -> Iterator[BinaryIO]:
    with path.open("rb") as file:
        try:
            yield file
        except NotImplementedError as error:
            raise InputError(f"{path}: MATLAB 7.3 files are not read; save it with -v7") from error
        except Exception as error:  # SciPy raises half a dozen kinds on a damaged file.
            raise InputError(f"{path}: not a whole MATLAB file ({error})") from error


def read_variable(path: Path, name: str) -> Any:
    """One variable, with structs as dicts, and with every axis of length 1 removed."""
    from scipy.io import loadmat  # Slow to import, and only some layouts need it.

    with _opened(path) as file:
        variables = loadmat(file, variable_names=[name], simplify_cells=True)
    if name not in variables:
        raise InputError(f"{path}: it holds no variable called {name}")
    return variables[name]


def cells(value: Any) -> list[Any]:
    """The items of a cell or struct array. `read_variable` unwraps one that has a single item."""
    if isinstance(value, np.ndarray) and (value.dtype == object or not value.size):
        return list(value.ravel())
    return value if isinstance(value, list) else [value]


def read_matrix(path: Path, most_values: int) -> np.ndarray:
    """The one matrix of numbers in a file, whatever it is called."""
    from scipy.io import loadmat, whosmat

    with _opened(path) as file:
        listed = whosmat(file)
    shapes = {
        name: shape
        for name, shape, kind in listed
        if kind not in ("cell", "struct", "char", "object") and sum(n > 1 for n in shape) == 2
    }
    if len(shapes) != 1:
        found = " and ".join(shapes) or "none"
        raise InputError(f"{path}: a map's file holds one matrix, but this holds {found}")
    ((name, shape),) = shapes.items()
    if math.prod(shape) > most_values:
        raise InputError(f"{path}: larger than the limit of {most_values:,} pixels a picture")
    with _opened(path) as file:
        matrix = loadmat(file, variable_names=[name])[name]
    return matrix.toarray() if hasattr(matrix, "toarray") else matrix
