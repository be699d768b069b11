"""A user's module and losses, with everything that a stateless generator lacks."""

import flax.linen as nn
import jax.numpy as jnp


class Net(nn.Module):
    rate: float = 0.5

    @nn.compact
    def __call__(self, image, train=False):
        x = nn.Conv(4, (3, 3), strides=3, name="stem")(image)
        x = nn.relu(nn.BatchNorm(not train, momentum=0.5, name="norm")(x))
        x = nn.Dropout(self.rate, deterministic=not train)(x)
        calls = self.variable("counters", "calls", jnp.zeros, (), jnp.int32)
        if train and not self.is_initializing():
            calls.value += 1
        logits = nn.Dense(1, name="head")(x)
        self.sow("losses", "logits", 0.01 * (logits**2).mean())
        return nn.sigmoid(logits)


class Other(Net):
    pass


def sim(prediction, density, fixations):
    p, q = (x / x.sum((1, 2), keepdims=True) for x in (prediction, density))
    return -jnp.minimum(p, q).sum((1, 2))


def one_number(prediction, density, fixations):
    return prediction.mean()
