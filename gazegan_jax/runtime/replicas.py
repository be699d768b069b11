"""Work under `pmap`: each device takes a share of each batch."""

from collections.abc import Callable, Sequence
from typing import Any

import jax
import numpy as np
from jax.experimental.multihost_utils import process_allgather
from jax.sharding import Mesh, NamedSharding, PartitionSpec

from gazegan_jax import runtime
from gazegan_jax.runtime import heap, hosts
from gazegan_jax.runtime.shares import AXIS, Share, is_share, join


def _map_arrays(tree: Any, whole: Callable[[Any], Any], shared: Callable[[Share], Any]) -> Any:
    return jax.tree.map(lambda x: shared(x) if is_share(x) else whole(x), tree, is_leaf=is_share)


class Replicas:
    """The first `count` devices of every process, or of this one `alone`.

    Args:
        described: Devices to use instead, which can be compiled for but need not exist.
    """

    def __init__(
        self, count: int | None = None, *, alone: bool = False, described: Sequence[Any] = ()
    ) -> None:
        self.local = list(described) or runtime.local_devices(count)
        processes = [jax.process_index()] if alone else range(jax.process_count())
        present = [device for p in processes for device in jax.local_devices(p)[:count]]
        self.devices, self._alone = list(described) or present, alone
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
        """Put each array on every device, and of a `Share` only the device's own values."""

        # A copy each: a CPU device may adopt the host's buffer, which a step then overwrites.
        def copies(x: Any) -> jax.Array:
            return self._assemble([np.array(x)[None] for _ in self.local])

        def own(share: Share) -> Share:
            rows = [np.array(share.values[i])[None] for i in self.share(len(self.devices))]
            return Share(self._assemble(rows), share.shape)

        return _map_arrays(tree, copies, own)

    def replicate_shapes(self, tree: Any) -> Any:
        """What `replicate` would give, as shapes alone."""

        def placed(shape: tuple[int, ...], dtype: Any) -> jax.ShapeDtypeStruct:
            return jax.ShapeDtypeStruct((len(self.devices), *shape), dtype, sharding=self._sharding)

        return _map_arrays(
            tree,
            lambda x: placed(x.shape, x.dtype),
            lambda x: Share(placed(x.values.shape[1:], x.values.dtype), x.shape),
        )

    @staticmethod
    def first(tree: Any) -> Any:
        """The first local device's values. On a CPU they are views: drop them before a step.

        A `Share` becomes its whole array, and for that every process must make the call.
        """
        own = _map_arrays(
            tree, lambda x: jax.copy_to_host_async(x.addressable_data(0)), lambda x: x
        )
        return _map_arrays(
            own,
            lambda x: np.asarray(x)[0],
            lambda x: join(process_allgather(x.values, tiled=True), x.shape),
        )

    def mapped(self, function: Callable, donate: tuple[int, ...] = ()) -> Any:
        """`function` under `pmap`."""
        if len(self.devices) == len(self.local) and not self._alone:
            return jax.pmap(function, AXIS, devices=self.devices, donate_argnums=donate)

        # These are `pmap`'s parts. Across hosts it copies the whole donated state on every call,
        # and its cache would keep every model that was ever loaded.
        def on_device(*arguments: Any) -> Any:
            results = function(*jax.tree.map(lambda x: x[0], arguments))
            return jax.tree.map(lambda x: x[None], results)

        spec = self._sharding.spec
        sharded = jax.shard_map(
            on_device, mesh=self._mesh, in_specs=spec, out_specs=spec, check_vma=False
        )
        return jax.jit(sharded, donate_argnums=donate)

    def compile(
        self,
        function: Callable,
        example: Sequence[Any],
        donate: tuple[int, ...],
        options: dict[str, Any],
    ) -> Any:
        """`function` under `pmap`, compiled. `ops.compiling.compile_on` knows the `options`."""
        with heap.collecting_once():
            compiled = self.mapped(function, donate).lower(*example).compile(options)
        if self.local[0].platform == "cpu":
            heap.close_gaps()
        if len(self.devices) > len(self.local):
            hosts.gather(None)  # A host that compiled sooner would time out at the first call.
        return compiled
