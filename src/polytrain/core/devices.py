"""Where arrays live: one device, or several that share out a population."""

from typing import Any

import equinox as eqx
import jax
import numpy as np
from jax import Array
from jax.sharding import Mesh, NamedSharding, PartitionSpec

from polytrain.core.compiled import map_arrays

AXIS = "members"
_WORTH_SPLITTING = 1 << 18  # numbers; below this, repeating the work is cheaper than talking


class Devices(eqx.Module):
    """The first `count` local devices."""

    count: int = eqx.field(static=True, default=1)
    stacked: bool = eqx.field(static=True, default=False)  # see `Plan.stacked`

    @property
    def mesh(self) -> Mesh:
        return Mesh(np.array(jax.local_devices()[: self.count]), (AXIS,))

    def put(self, tree: Any) -> Any:
        """Give every device the arrays of `tree`."""
        leaves, structure = jax.tree.flatten(tree)
        target = jax.local_devices()[0] if self.count == 1 else self._sharding()
        placed = iter(jax.device_put([x for x in leaves if eqx.is_array(x)], target))
        return jax.tree.unflatten(
            structure, [next(placed) if eqx.is_array(x) else x for x in leaves]
        )

    def whole(self, tree: Any) -> Any:
        """Inside a program: every device holds these arrays in full."""
        return self._constrain(tree, lambda x: self._sharding())

    def by_rows(self, tree: Any) -> Any:
        """Inside a program: each device holds its own rows of the large matrices."""

        return self._constrain(tree, lambda x: self._sharding(self.splits(x)))

    def splits(self, x: Array) -> bool:
        """Whether `by_rows` splits this array."""
        large = x.ndim == 2 and x.size >= _WORTH_SPLITTING and len(x) % self.count == 0
        return large or self.stacked

    def _sharding(self, split: bool = False) -> NamedSharding:
        return NamedSharding(self.mesh, PartitionSpec(AXIS) if split else PartitionSpec())

    def _constrain(self, tree: Any, choose: Any) -> Any:
        if self.count == 1:
            return tree
        return map_arrays(lambda x: jax.lax.with_sharding_constraint(x, choose(x)), tree)


def cache_floats() -> int:
    """How many numbers a block of work should touch: a core's cache, or enough to fill a GPU."""
    return 1 << 17 if jax.default_backend() == "cpu" else 1 << 27
