"""Self-attention over padded sequences."""

from typing import Any

import jax
import jax.numpy as jnp

from gazegan_jax.ops import target
from gazegan_jax.shapes import Array, Float, Int

Heads = Float[Array, "batch tokens heads width"]


def attention(query: Heads, key: Heads, value: Heads, lengths: Int[Array, " batch"]) -> Heads:
    """Each token attends to the first `lengths` tokens of its own sequence."""
    if query.dtype == jnp.bfloat16:
        kernel: Any = "cudnn" if target.has_cudnn_attention() else "xla"
        return jax.nn.dot_product_attention(
            query, key, value, key_value_seq_lengths=lengths, implementation=kernel
        )
    # cuDNN has no float32 kernel. Dividing after the second product saves a pass over the scores.
    batch, tokens, heads, width = query.shape
    query, key, value = (x.swapaxes(1, 2).reshape(-1, tokens, width) for x in (query, key, value))
    padding = jnp.where(jnp.arange(tokens)[None] < lengths[:, None], 0, -jnp.inf)
    scores = (query / width**0.5) @ key.mT + jnp.repeat(padding, heads, 0)[:, None]
    weights = jnp.exp(scores - scores.max(-1, keepdims=True))
    mixed = (weights @ value) / weights.sum(-1, keepdims=True)
    return mixed.reshape(batch, heads, tokens, width).swapaxes(1, 2)
