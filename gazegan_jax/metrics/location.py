"""Metrics that read a map at the fixations."""

import jax.numpy as jnp

from gazegan_jax import formulas
from gazegan_jax.formulas import pixel_count
from gazegan_jax.metrics.conventions import (
    EPS,
    Map,
    Mask,
    Score,
    as_distribution,
    extremes,
    inside,
    per_image,
)
from gazegan_jax.ops.sums import Statistic
from gazegan_jax.shapes import Array, Float

Points = Float[Array, "n 2"]
PointWeights = Float[Array, " n"] | None

_BORJI_STEPS = 10


def _pixels(
    points: Array, weights: Array | None, prediction: Map, mask: Mask
) -> tuple[Array, Array]:
    """The flat index and weight of each point."""
    height, width = prediction.shape
    x, y = jnp.floor(points[:, 0] + 0.5), jnp.floor(points[:, 1] + 0.5)
    valid = (x >= 0) & (x < width) & (y >= 0) & (y < height)
    index = jnp.where(valid, y.astype(jnp.int32) * width + x.astype(jnp.int32), 0)
    if mask is not None:
        valid &= mask.ravel()[index]
    return index, jnp.where(valid, 1.0 if weights is None else weights, 0)


def _once(index: Array, weights: Array) -> tuple[Array, Array]:
    """Weight 1 for each fixated pixel, however often it was fixated."""
    index = jnp.sort(jnp.where(weights > 0, index, -1))
    first = jnp.diff(index, prepend=-1) > 0
    return jnp.maximum(index, 0), first.astype(jnp.float32)


def _fixated(
    fixations: Points, weights: PointWeights, prediction: Map, mask: Mask, protocol: str
) -> tuple[Array, Array]:
    pixels = _pixels(fixations, weights, prediction, mask)
    return _once(*pixels) if protocol == "mit" else pixels


def _mean(values: Array, weights: Array) -> Score:
    return (values * weights).sum() / weights.sum()


def _share_above(positives: Array, weights: Array, negatives: Array) -> Array:
    """For each negative, the share of the positives' weight above it, ties counting half.

    Sorting a map takes XLA far longer than this search of its pixels among the few fixations,
    and `jnp.searchsorted` does not fuse into one pass as these steps do.
    """
    steps = len(positives).bit_length()
    padding = (0, 2**steps - len(positives))
    order = jnp.argsort(positives)
    ladder = jnp.pad(positives[order], padding, constant_values=jnp.inf)
    from_here = jnp.pad(jnp.cumsum(weights[order][::-1])[::-1] / weights.sum(), padding)
    past_ties = from_here[jnp.searchsorted(ladder, ladder, side="right").clip(max=len(ladder) - 1)]

    def look_up(table: Array, index: Array) -> Array:
        return table.at[index].get(mode="promise_in_bounds")

    rung = jnp.zeros(negatives.shape, jnp.uint32)
    for step in (2**power for power in reversed(range(steps))):
        rung = jnp.where(look_up(ladder, rung + (step - 1)) < negatives, rung + step, rung)
    tied = look_up(ladder, rung) == negatives
    return jnp.where(tied, look_up((from_here + past_ties) / 2, rung), look_up(from_here, rung))


def _share_above_in_steps(
    prediction: Map, mask: Mask, positives: Array, weights: Array, negatives: Array
) -> Array:
    """`_share_above` on the map cut into steps, which is the ROC curve at fixed thresholds."""
    least, most = extremes(prediction, mask)
    scale = formulas.safe_divide(jnp.float32(_BORJI_STEPS), most - least)

    def step_of(values: Array) -> Array:
        # The margin keeps a value that lies on a threshold from being rounded under it.
        return ((values - least) * scale + 1e-5).astype(jnp.int32).clip(0, _BORJI_STEPS)

    shares = jnp.zeros(_BORJI_STEPS + 1).at[step_of(positives)].add(weights) / weights.sum()
    return (1 - jnp.cumsum(shares) + shares / 2)[step_of(negatives)]


def _area(
    prediction: Map, mask: Mask, values: Array, weights: Array, ordered: Array | None
) -> Score:
    count = pixel_count(prediction, mask)
    if ordered is None:
        return inside(_share_above(values, weights, prediction), mask).sum() / count
    below, not_above = (jnp.searchsorted(ordered, values, side=side) for side in ("left", "right"))
    return _mean((below + not_above) / 2, weights) / count


@per_image
def auc(
    prediction: Map,
    fixations: Points,
    weights: PointWeights = None,
    *,
    mask: Mask = None,
    protocol: str = "tuebingen",
    ordered: Array | None = None,
) -> Score:
    """The share of all pixels below a fixation, ties counting half, averaged over fixations.

    `ordered`, the picture's pixels in rising order and padded with infinity, saves a pass over
    the map. It is worth giving on a CPU, where NumPy sorts fast.
    """
    index, weights = _fixated(fixations, weights, prediction, mask, protocol)
    return _area(prediction, mask, prediction.ravel()[index], weights, ordered)


@per_image
def auc_judd(
    prediction: Map,
    fixations: Points,
    weights: PointWeights = None,
    *,
    mask: Mask = None,
    protocol: str = "tuebingen",
    ordered: Array | None = None,
) -> Score:
    """The ROC area against unfixated pixels, with a threshold at each fixation.

    Ties get the mean of what the original's random jitter gives them, but a flat map scores 0.5.
    `ordered` is as in `auc`.
    """
    index, weights = _fixated(fixations, weights, prediction, mask, protocol)
    pixels, once = _once(index, weights)
    values, fixated = prediction.ravel()[index], prediction.ravel()[pixels]
    count = pixel_count(prediction, mask)
    unfixated = count - once.sum()
    # Equal steps in hit rate make the trapezoids sum to the full area against unfixated pixels,
    # plus half a step times the false-alarm rate at the lowest fixation.
    against_all = count * _area(prediction, mask, values, weights, ordered)
    area = (against_all - (_share_above(values, weights, fixated) * once).sum()) / unfixated
    lowest = jnp.where(once > 0, fixated, jnp.inf).min()
    tied = (once * (fixated == lowest)).sum()
    alarms = jnp.where(prediction == lowest, tied / (tied + 1), prediction > lowest)
    alarms = inside(alarms, mask).sum() - (once * alarms.ravel()[pixels]).sum()
    least, most = extremes(prediction, mask)
    uninformative = (least == most) | (unfixated == 0)
    half_step = 0.5 / weights.sum()
    score = jnp.where(uninformative, 0.5, area + half_step * alarms / unfixated)
    return jnp.where(weights.sum() > 0, score, jnp.nan)


@per_image
def auc_borji(
    prediction: Map,
    fixations: Points,
    weights: PointWeights = None,
    *,
    mask: Mask = None,
    protocol: str = "tuebingen",
) -> Score:
    """The ROC area at thresholds 0, 0.1, ... 1, as the mean over every draw of random pixels."""
    index, weights = _fixated(fixations, weights, prediction, mask, protocol)
    shares = _share_above_in_steps(prediction, mask, prediction.ravel()[index], weights, prediction)
    return inside(shares, mask).sum() / pixel_count(prediction, mask)


@per_image
def sauc(
    prediction: Map,
    fixations: Points,
    others: Float[Array, "m 2"],
    weights: PointWeights = None,
    other_weights: Float[Array, " m"] | None = None,
    *,
    mask: Mask = None,
    protocol: str = "tuebingen",
) -> Score:
    """Shuffled AUC, whose negatives are `others`: other images' fixations, scaled to this one.

    It is `auc` under `tuebingen` and `auc_borji` under `mit`.
    """
    index, weights = _fixated(fixations, weights, prediction, mask, protocol)
    other_index, other_weights = _pixels(others, other_weights, prediction, mask)
    positives, negatives = prediction.ravel()[index], prediction.ravel()[other_index]
    if protocol == "mit":
        shares = _share_above_in_steps(prediction, mask, positives, weights, negatives)
    else:
        shares = _share_above(positives, weights, negatives)
    return jnp.where(weights.sum() > 0, _mean(shares, other_weights), jnp.nan)


@per_image
def nss(
    prediction: Map,
    fixations: Points,
    weights: PointWeights = None,
    *,
    mask: Mask = None,
    protocol: str = "tuebingen",
) -> Score:
    """The mean of the standardised map at the fixations; 0 for a flat map."""
    index, weights = _fixated(fixations, weights, prediction, mask, protocol)
    count = jnp.maximum(pixel_count(prediction, mask) - (protocol == "mit"), 1)
    squares = formulas.centred_products(prediction, prediction, mask)
    spread = Statistic(lambda total: formulas.safe_root(total / count), (squares,)).compute()
    excess = prediction.ravel()[index] - formulas.mean(prediction, mask)
    standardised = formulas.safe_divide(excess, spread)
    return _mean(standardised, weights)


@per_image
def ig(
    prediction: Map,
    fixations: Points,
    baseline: Map,
    weights: PointWeights = None,
    *,
    mask: Mask = None,
    protocol: str = "tuebingen",
) -> Score:
    """Information gain over a baseline map, in bits a fixation."""
    index, weights = _fixated(fixations, weights, prediction, mask, protocol)
    p, q = (
        as_distribution(x, mask, protocol == "mit").ravel()[index] for x in (prediction, baseline)
    )
    return _mean(jnp.log2(EPS + p) - jnp.log2(EPS + q), weights)
