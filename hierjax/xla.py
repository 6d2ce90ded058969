"""Plain names for the forms of indexing, padding and looping that XLA runs fastest."""

import jax
import jax.numpy as jnp
import numpy as np

Array = jax.Array | np.ndarray

_VECTOR_WIDTH = 8


def take(array: Array, index: Array | int) -> jax.Array:
    """`array[index]`, without the test for a negative index."""
    return jax.lax.dynamic_index_in_dim(array, index, keepdims=False, allow_negative_indices=False)


def put(array: Array, index: Array | int, value: Array) -> jax.Array:
    """`array.at[index].set(value)`, without a scatter, which a kernel cannot hold."""
    return jax.lax.dynamic_update_index_in_dim(array, value, index, 0, allow_negative_indices=False)


def add_to_row(matrix: Array, index: Array, values: Array) -> jax.Array:
    """`matrix.at[index].add(values)`. Keeping the row two-dimensional saves a tenth of an epoch."""
    row = jax.lax.dynamic_slice_in_dim(matrix, index, 1, allow_negative_indices=False)
    return put(matrix, index, row + values[None])


def first(mask: jax.Array) -> jax.Array:
    """The index of the first true entry of a vector, or its length if there is none."""
    return jnp.min(jnp.where(mask, jnp.arange(len(mask), dtype=jnp.int32), len(mask)))


def argmax(values: jax.Array) -> jax.Array:
    """`jnp.argmax` of a vector as two plain reductions, which are three times as fast."""
    return first(values == jnp.max(values))


def padded(width: int) -> int:
    """The next whole number of vector registers."""
    return -(-width // _VECTOR_WIDTH) * _VECTOR_WIDTH


def pad(values: Array) -> jax.Array:
    """Adds zeros to the last axis, up to its `padded` width."""
    width = values.shape[-1]
    return jnp.pad(values, [(0, 0)] * (values.ndim - 1) + [(0, padded(width) - width)])


def bucket(size: int) -> int:
    """Rounds a size up to one of few values, so that similar inputs share a compilation."""
    power = 1 << max(size - 1, 0).bit_length()
    grain = power if power <= 1 << 21 else power // 16
    return -(-max(size, 1) // grain) * grain


def shuffled(key: jax.Array, size: int) -> jax.Array:
    """A uniform permutation, by Fisher and Yates. Sorting would cost a third of an epoch."""
    # `randint` would double the time to compile, to mend a bias of at most size / 2**32.
    limits = jnp.arange(1, size + 1, dtype=jnp.uint32)
    partners = (jax.random.bits(key, (size,), jnp.uint32) % limits).astype(jnp.int32)

    def insert(item: jax.Array, order: jax.Array) -> jax.Array:
        partner = take(partners, item)
        return put(put(order, item, take(order, partner)), partner, item)

    return jax.lax.fori_loop(jnp.int32(0), jnp.int32(size), insert, jnp.zeros(size, jnp.int32))
