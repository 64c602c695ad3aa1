"""Named arrays laid end to end in one flat vector."""

import math
from collections.abc import Mapping
from typing import TypeAlias

import numpy as np

from bayesfin.validation import Array, as_count, require_choice

Shapes: TypeAlias = Mapping[str, tuple[int, ...]]


def as_shape(shape: int | tuple[int, ...] | None, of_prior: tuple[int, ...]) -> tuple[int, ...]:
    """The shape of an array whose entries have the given prior; by default the prior's own."""
    sizes = tuple(
        as_count(size, "shape") for size in np.ravel(of_prior if shape is None else shape)
    )
    stretches = all(own in (1, size) for own, size in zip(of_prior[::-1], sizes[::-1]))
    if len(of_prior) > len(sizes) or not stretches:
        raise ValueError(f"The prior has shape {of_prior}. Pass a shape that ends so, not {sizes}.")
    return sizes


def entry_names(shapes: Shapes) -> list[str]:
    """A label for each entry of the vector, such as ``sigma`` or ``w[2]``."""
    return [
        f"{name}[{', '.join(map(str, index))}]" if index else name
        for name, shape in shapes.items()
        for index in np.ndindex(shape)
    ]


def slices(shapes: Shapes) -> dict[str, slice]:
    """Where each name lies in the vector."""
    ends = np.cumsum([0, *(math.prod(shape) for shape in shapes.values())]).tolist()
    return {name: slice(start, stop) for name, start, stop in zip(shapes, ends, ends[1:])}


def select(vectors: Array, shapes: Shapes, name: str) -> Array:
    """Cut one named array out of the last axis of ``vectors``."""
    require_choice(name, "The name", shapes)
    return vectors[..., slices(shapes)[name]].reshape(vectors.shape[:-1] + shapes[name])[()]
