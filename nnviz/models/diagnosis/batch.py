"""The raw input as rows of steps, and other inputs like it that the model is likely to take."""

from collections.abc import Sequence

import numpy as np

from nnviz.core.arrays import Array
from nnviz.display.trace import Axes
from nnviz.models.structure.clocks import by_row_and_step

_GAIN = 1.5  # New values are larger too, so that a series' spread and its peak change.


class Batch:
    def __init__(self, array: Array, axes: Axes, lengths: Sequence[int] | None) -> None:
        self.array, self._axes = array, axes
        self.vectors = by_row_and_step(array, axes)
        self.rows, self.steps, _ = self.vectors.shape
        self.is_discrete = array.dtype.kind != "f" or bool((array == np.rint(array)).all())
        self.is_real = np.ones((self.rows, self.steps), bool)
        self.is_padded_first = False
        if lengths is not None:
            self.is_real = np.arange(self.steps) < np.array(lengths)[:, None]
            at_the_start = self.vectors[~self.is_real[:, ::-1]]
            self.is_padded_first = _are_alike(at_the_start) and not self.has_one_filler
            self.is_real = self.is_real[:, ::-1] if self.is_padded_first else self.is_real

    @property
    def has_one_filler(self) -> bool:
        """If so, the model may know its padding by that value."""
        return _are_alike(self.vectors[~self.is_real])

    def as_input(self, vectors: Array) -> Array:
        """The inverse of `by_row_and_step`."""
        present = [axis for axis in self._axes[::-1] if axis is not None]
        sizes = [vectors.shape[n] for n, axis in enumerate(self._axes[::-1]) if axis is not None]
        sizes += [size for axis, size in enumerate(self.array.shape) if axis not in present]
        return np.ascontiguousarray(
            np.moveaxis(vectors.reshape(sizes), range(len(present)), present), self.array.dtype
        )

    @property
    def is_content(self) -> Array:
        """The steps that are neither padding nor look like it. A mask may be made from those."""
        fillers = [np.zeros_like(self.vectors[0, 0])]
        if self.steps > 1 and self.is_discrete:
            for end, beside in (0, 1), (-1, -2):
                is_repeated = (self.vectors[:, end] == self.vectors[:, beside]).all(1)
                fillers += list(self.vectors[is_repeated, end][:1])
        is_content = self.is_real & np.isfinite(self.vectors).any(2)
        for filler in fillers:
            rest = is_content & (self.vectors != filler).any(2)
            # Where only one kind of step would be left, as in a row of bits, this is no filler.
            is_content = is_content if _are_alike(self.vectors[rest], least=0) else rest
        return np.asarray(is_content if is_content.any() else self.is_real)

    def changed(self, where: Array, seed: int = 0) -> Array:
        """With other steps at these places. They are drawn from its own, so ids stay valid."""
        random, old = np.random.default_rng(seed), self.vectors[where]
        pool = self.vectors[self.is_content]
        if _are_alike(pool, least=1):
            new = pool[:1] + self._noise(random, old.shape, pool)
        else:
            # Drawing from the higher or the lower half moves the mean, however long the series.
            ranked = pool[np.argsort(np.nan_to_num(pool).sum(1))]
            half = np.array_split(ranked, 2)[seed % 2]
            new, first = half[random.integers(len(half), size=len(old))], pool[0]
            second = pool[(pool != first).any(1)][0]
            spare = np.where((old == first).all(1, keepdims=True), second, first)
            new = np.where((new == old).all(1, keepdims=True), spare, new)
            new = new if self.is_discrete else new * _GAIN
        vectors = self.vectors.copy()
        vectors[where] = new
        return self.as_input(vectors)

    def _noise(self, random: np.random.Generator, shape: tuple[int, ...], pool: Array) -> Array:
        """For an input such as torch.ones(…), which has nothing to draw from."""
        if self.array.dtype.kind == "f":
            return random.uniform(0.5, 1.5, shape) * max(1, np.abs(np.nan_to_num(pool)).max())
        return np.broadcast_to(np.where(pool[:1] > 1, -1, 1), shape)


def _are_alike(vectors: Array, least: int = 1) -> bool:
    first = np.broadcast_to(vectors[:1], vectors.shape)
    return len(vectors) >= least and np.array_equal(vectors, first, vectors.dtype.kind == "f")
