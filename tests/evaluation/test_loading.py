import gc
import weakref
from pathlib import Path

import jax
import pytest

from gazegan_jax import InputError, load_model
from gazegan_jax.runtime import heap

RUN = Path(__file__).parent.parent / "training" / "stored" / "run-v1"


@pytest.mark.parametrize("source", [RUN, "dino"], ids=["run", "dino"])
def test_a_dropped_model_frees_its_weights_at_once(source):
    # A server may go for hours without a full collection, so none is allowed here.
    with heap.collecting_once():
        before = sum(array.nbytes for array in jax.live_arrays())
        try:
            model = load_model(source)
        except InputError as error:
            pytest.skip(str(error))
        parts = [weakref.ref(part) for part in (model, model._preprocessing.encoder) if part]
        del model
        assert not gc.isenabled() and not any(part() for part in parts)
        assert sum(array.nbytes for array in jax.live_arrays()) <= before
