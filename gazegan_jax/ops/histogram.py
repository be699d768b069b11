"""The differentiable histogram of equation 2."""

from functools import partial

import jax
import jax.numpy as jnp
from jax import lax
from jax.custom_batching import sequential_vmap

from gazegan_jax.ops import target
from gazegan_jax.ops.compiling import apart
from gazegan_jax.shapes import Array, Float

NODES = 256
_SIDE = 16
# Neighbouring pixels of a saliency map mostly share a node, and adds to one address wait for each
# other. So neighbours count into separate tables: a few on a CPU, many for a GPU's atomics.
_CPU_TABLES, _ACCELERATOR_TABLES = 4, 256
# On a CPU a block's indices stay in the cache, and its float32 counts stay accurate.
_CPU_BLOCK_PIXELS = 2**15
# XLA gives a scatter one thread, and uses others only once many kernels are ready together.
_BLOCKS_AT_ONCE = 16


def _split(maps: Array) -> tuple[Array, Array]:
    """Each pixel's lower node, and the share of it that goes to the next."""
    level = maps.astype(jnp.float32) * (NODES - 1)
    low = jnp.floor(lax.clamp(0.0, level, NODES - 2.0))
    # Above 2^23 a float's low bits are the integer. That is cheaper than XLA's saturating
    # conversion, and the mask keeps even a NaN's index inside the table.
    return lax.bitcast_convert_type(low + 2**23, jnp.int32) & (NODES - 1), level - low


def _count(values: Array, on_cpu: bool) -> Array:
    tables = _CPU_TABLES if on_cpu else _ACCELERATOR_TABLES
    low, share = _split(values)
    slot = low + NODES * (lax.iota(jnp.int32, len(low)) & (tables - 1))

    def add(weights: Array) -> Array:
        entries = jnp.zeros(tables * NODES, weights.dtype).at[slot]
        sums = entries.add(weights, mode="promise_in_bounds", wrap_negative_indices=False)
        return sums.reshape(tables, NODES).sum(0)

    if on_cpu:  # One scatter carries both weights.
        both = add(lax.complex(1 - share, share))
        lower, upper = both.real, both.imag
    else:
        lower, upper = add(1 - share), add(share)
    return lower + jnp.roll(upper, 1)


@sequential_vmap
def _count_in_blocks(maps: Array) -> Array:
    height, width = maps.shape[-2:]
    most_rows = max(_CPU_BLOCK_PIXELS // width, 1)
    rows = next(rows for rows in range(most_rows, 0, -1) if height % rows == 0)
    blocks = maps.reshape(-1, rows * width)
    unroll = _BLOCKS_AT_ONCE if len(blocks) >= 4 * _BLOCKS_AT_ONCE else 1
    _, counts = lax.scan(lambda _, block: (None, _count(block, True)), None, blocks, unroll=unroll)
    return counts.reshape(*maps.shape[:-2], -1, NODES).sum(-2)


def _one_hot_digits(nodes: Array) -> tuple[Array, Array]:
    """A node is a row and a column of a 16x16 table, so two short one-hot vectors pick it."""
    return jax.nn.one_hot(nodes // _SIDE, _SIDE), jax.nn.one_hot(nodes % _SIDE, _SIDE)


def _count_by_product(values: Array) -> Array:
    """For a TPU, which scatters one value at a time."""
    low, share = _split(values)
    rows, columns = _one_hot_digits(low)
    weighted = jnp.stack([1 - share, share], 1)[..., None] * columns[:, None]
    lower, upper = jnp.einsum("pr,pwc->wrc", rows, weighted, precision="highest").reshape(2, NODES)
    return lower + jnp.roll(upper, 1)


@jax.custom_vjp
def soft_histogram(maps: Float[Array, "*batch h w"]) -> Float[Array, "*batch 256"]:
    """Share each pixel of maps in [0, 1] linearly between its two nearest of 256 nodes."""
    if target.is_cpu():
        return _count_in_blocks(maps)
    count = _count_by_product if target.platform() == "tpu" else partial(_count, on_cpu=False)
    rows = maps.reshape(-1, maps.shape[-2] * maps.shape[-1])
    return jax.vmap(count)(rows).reshape(*maps.shape[:-2], NODES)


def _look_up(maps: Array, gradient: Array) -> tuple[Array]:
    """The gradient is constant between two nodes, so it is read from a table."""
    # Fused with the look-up, the table would be worked out again at every pixel.
    slopes = apart(lambda at_nodes: (NODES - 1) * jnp.diff(at_nodes, append=0).ravel(), gradient)
    if target.platform() == "tpu":  # It gathers as slowly as it scatters.
        tables = slopes.reshape(*maps.shape[:-2], _SIDE, _SIDE)
        rows, columns = _one_hot_digits(_split(maps)[0])
        chosen = jnp.einsum("...hwr,...rc->...hwc", rows, tables, precision="highest")
        return ((chosen * columns).sum(-1).astype(maps.dtype),)
    starts = jnp.arange(0, len(slopes), NODES).reshape(*maps.shape[:-2], 1, 1)
    entries = slopes.at[starts + _split(maps)[0]]
    return (entries.get(mode="promise_in_bounds", wrap_negative_indices=False).astype(maps.dtype),)


soft_histogram.defvjp(lambda maps: (soft_histogram(maps), maps), _look_up)
