"""Work under `pmap`: each device holds the whole state and a share of each batch."""

from collections.abc import Callable
from typing import Any

import jax
import numpy as np
from jax.sharding import Mesh, NamedSharding, PartitionSpec

from gazegan_jax import heap, hosts, runtime
from gazegan_jax.ops import compiling
from gazegan_jax.training.step import AXIS


class Replicas:
    """The first `count` devices of every process, or of this one `alone`."""

    def __init__(self, count: int | None = None, *, alone: bool = False) -> None:
        self.local = runtime.local_devices(count)
        processes = [jax.process_index()] if alone else range(jax.process_count())
        self.devices = [device for p in processes for device in jax.local_devices(p)[:count]]
        self._alone = alone
        self._mesh = Mesh(np.array(self.devices), (AXIS,))
        self._sharding = NamedSharding(self._mesh, PartitionSpec(AXIS))

    def share(self, batch: int) -> range:
        """The examples of a global batch that fall to this process."""
        each, first = batch // len(self.devices), self.devices.index(self.local[0])
        return range(first * each, (first + len(self.local)) * each)

    def _assemble(self, slices: list[np.ndarray]) -> jax.Array:
        shape = (len(self.devices), *slices[0].shape[1:])
        placed = jax.device_put(slices, self.local)
        return jax.make_array_from_single_device_arrays(shape, self._sharding, placed)

    def distribute(self, stacked: Any) -> Any:
        """Send each slice of the leading axis to one of this process's devices."""
        return jax.tree.map(lambda x: self._assemble(np.split(x, len(self.local))), stacked)

    def replicate(self, tree: Any) -> Any:
        # A copy each: a CPU device may adopt the host's buffer, which a step then overwrites.
        return jax.tree.map(lambda x: self._assemble([np.array(x)[None] for _ in self.local]), tree)

    @staticmethod
    def first(tree: Any) -> Any:
        """The first local device's values. On a CPU they are views: drop them before a step."""
        return jax.tree.map(lambda x: np.asarray(x.addressable_data(0))[0], tree)

    def compile(self, function: Callable, *example: Any, donate: tuple[int, ...] = ()) -> Any:
        """`function` under `pmap`, for arguments like `example`."""
        mapped: Any = jax.pmap(function, AXIS, devices=self.devices, donate_argnums=donate)
        if len(self.devices) > len(self.local) or self._alone:
            # These are `pmap`'s parts. Across hosts it copies the whole donated state on every
            # call, and its cache would keep every model that was ever loaded.
            def on_device(*arguments: Any) -> Any:
                results = function(*jax.tree.map(lambda x: x[0], arguments))
                return jax.tree.map(lambda x: x[None], results)

            spec = self._sharding.spec
            sharded = jax.shard_map(
                on_device, mesh=self._mesh, in_specs=spec, out_specs=spec, check_vma=False
            )
            mapped = jax.jit(sharded, donate_argnums=donate)
        with heap.collecting_once():
            compiled = mapped.lower(*example).compile(compiling.options())
        if self.local[0].platform == "cpu":
            heap.close_gaps()
        if len(self.devices) > len(self.local):
            hosts.gather(None)  # A host that compiled sooner would time out at the first call.
        return compiled
