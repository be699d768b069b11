"""Whether a model's zeros decide its KL and IG.

Both take the logarithm of the map, with 2.2e-16 in place of 0. So a little gaze where an 8-bit
map was rounded to 0 can outweigh everything else.
"""

from collections.abc import Iterator

import numpy as np

from gazegan_jax.data.dataset import Example
from gazegan_jax.evaluation.journal import PerImage
from gazegan_jax.evaluation.scorer import Scorer

# At about 25 nats or 33 bits for each, this share of the gaze moves a score by 0.05.
_LEAST_SHARE = 0.002
_NEGLIGIBLE = 1e-12
_TARGET_SAMPLES = 4096
_SPREAD = np.random.default_rng(0).standard_normal((_TARGET_SAMPLES, 2))


def _share_at(values: np.ndarray, points: np.ndarray, level: float) -> float:
    last = np.array(values.shape[::-1]) - 1
    x, y = (last - abs(last - abs(np.floor(points + 0.5)))).clip(0).astype(np.intp).T  # Mirrored.
    return float((values[y, x] <= level).mean())


def gaze_on_zeros(
    scorer: Scorer, example: Example, saliency: np.ndarray, as_density: bool
) -> dict[str, float]:
    """For `kl` and `ig`, the share of their gaze that lies where the map counts as 0."""
    least, shares = float(saliency.min()), {}
    if least == (most := float(saliency.max())):
        return {}
    zero = min(least, 0) + _NEGLIGIBLE * (most - least)
    if "ig" in scorer.names:
        level = max(zero, least) if scorer.protocol == "mit" else zero
        shares["ig"] = _share_at(saliency, example.fixations, level) if least <= level else 0
    if "kl" in scorer.names and least <= zero and not as_density:  # Its blur fills the zeros in.
        if scorer.uses_stored_map(example):
            target = scorer.stored_map(example)
            shares["kl"] = float(target[saliency <= zero].sum() / (target.sum() or 1))
        else:
            centres = np.linspace(0, len(example.fixations), _TARGET_SAMPLES, False, dtype=int)
            sample = example.fixations[centres] + _SPREAD * (scorer.sigma or 0)
            shares["kl"] = _share_at(saliency, sample, zero)
    return {name: share for name, share in shares.items() if share}


def zero_notes(shares: PerImage, count: int) -> Iterator[str]:
    """A note, if zeros move the mean over `count` images."""
    means = {m: sum(own.get(m, 0) for own in shares.values()) / count for m in ("kl", "ig")}
    if decided := {name: share for name, share in means.items() if share >= _LEAST_SHARE}:
        yield (
            f"Zeros weigh heavily in {' and '.join(decided)}: {max(decided.values()):.1%} of the "
            "gaze lies where the maps are 0, as 8-bit maps often are. Score float maps, or "
            "compare models with `evaluate --calibrate`."
        )
