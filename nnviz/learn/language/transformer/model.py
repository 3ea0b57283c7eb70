"""The Transformer: an embedding, two causal blocks, a norm and a linear head."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from nnviz.core.arrays import Array
from nnviz.core.errors import UserError
from nnviz.core.hooks import EVERY, Force, HookHandle
from nnviz.core.module import Module
from nnviz.layers.attention.block import TransformerEncoderLayer
from nnviz.layers.attention.masks import causal_mask
from nnviz.layers.attention.multi_head import MultiheadAttention
from nnviz.layers.layer import Layer
from nnviz.layers.pointwise.dropout import Dropout
from nnviz.layers.pointwise.embedding import Embedding
from nnviz.layers.pointwise.linear import Linear
from nnviz.layers.pointwise.norms import LayerNorm
from nnviz.layers.trace import LayerTrace
from nnviz.learn.language.model import UNKNOWN, About, shipped_layers

BLOCKS, HEADS, WIDTH = 2, 4, 64
CONTEXT = 128  # It is trained on rows of so many characters, and never reads more at once.


class Head(NamedTuple):
    block: int
    number: int

    def __str__(self) -> str:
        return f"head {self.number} of block {self.block}"


EVERY_HEAD = [Head(block, number) for block in range(BLOCKS) for number in range(HEADS)]


@dataclass(frozen=True, eq=False)
class Transformer:
    embedding: Embedding
    blocks: tuple[TransformerEncoderLayer, ...]
    norm: LayerNorm
    head: Linear
    about: About

    @classmethod
    def untrained(cls, about: About, seed: int) -> "Transformer":
        count = len(about.alphabet) + 1
        kind = {"dropout": 0, "batch_first": True, "norm_first": True, "rotary": True}
        blocks = (
            TransformerEncoderLayer(WIDTH, HEADS, 4 * WIDTH, **kind, seed=seed + 2 + block)
            for block in range(BLOCKS)
        )
        embedding = Embedding(count, WIDTH, padding_idx=UNKNOWN, seed=seed)
        head = Linear(WIDTH, count, seed=seed + 1)
        return cls(embedding, tuple(blocks), LayerNorm(WIDTH), head, about)

    @property
    def _by_name(self) -> dict[str, Layer[Any]]:
        blocks = {f"block{index}": block for index, block in enumerate(self.blocks)}
        return {"embedding": self.embedding, **blocks, "norm": self.norm, "head": self.head}

    @property
    def layers(self) -> Module:
        """They are no Sequential, since its call would give the blocks no causal mask."""
        layers = Module()
        for name, layer in self._by_name.items():
            layers.register_module(name, layer)
        return layers

    def trace(self, ids: Array) -> list[LayerTrace]:
        """Each layer's trace, for ids of (steps,) or (rows, steps). The last has the scores."""
        traces: list[LayerTrace] = [self.embedding.trace(ids)]
        for block in self.blocks:
            traces.append(block.trace(traces[-1].output, causal_mask(ids.shape[-1])))
        traces.append(self.norm.trace(traces[-1].output))
        return [*traces, self.head.trace(traces[-1].output)]

    def scores(self, ids: Array) -> Array:
        """(steps, ids): after each step, a score for each character to come next.

        A long text is read in stretches that overlap, so each guess sees at least half a context.
        """
        half = CONTEXT // 2
        later = range(half, len(ids) - half, half)
        stretches = (self._scores(ids[start : start + CONTEXT])[half:] for start in later)
        return np.concatenate([self._scores(ids[:CONTEXT]), *stretches])

    def _scores(self, ids: Array) -> Array:
        x = self.embedding(ids)
        for block in self.blocks:
            x = block(x, causal_mask(len(ids)))
        return self.head(self.norm(x))

    def backward(self, traces: list[LayerTrace], grad: Array) -> None:
        """Add to each parameter's `.grad`, given the gradient of the scores."""
        for layer, trace in zip(reversed(self._by_name.values()), reversed(traces), strict=True):
            grad = layer.backward(trace, grad).input

    def silence(self, head: Head) -> HookHandle:
        """The head reads 0, until the handle is removed."""
        force = Force("read", 0, EVERY, EVERY, head.number)
        return self.blocks[head.block].self_attn.register_gate_hook("read", force)

    def without(self, silenced: Collection[Head]) -> "Transformer":
        """A copy with these heads silenced. The model itself is shared, and so gets no hook."""
        if not silenced:
            return self
        copy = replace(self, blocks=tuple(block.clone() for block in self.blocks))
        for head in silenced:
            copy.silence(head)
        return copy

    def to_bytes(self) -> bytes:
        return self.about.saved_with(self.layers)

    @classmethod
    def from_bytes(cls, data: bytes) -> "Transformer":
        from nnviz.layers import catalog  # `shipped_layers` says why this waits.

        return cls.from_layers(catalog.from_bytes(data))

    @classmethod
    def from_layers(cls, layers: Module) -> "Transformer":
        try:
            blocks = tuple(getattr(layers, f"block{index}") for index in range(BLOCKS))
            return cls(layers.embedding, blocks, layers.norm, layers.head, About.found_in(layers))
        except (AttributeError, TypeError, ValueError):
            raise UserError(
                "This is not a Transformer of characters. Make one with: "
                "python -m nnviz.learn.language.transformer train book.txt model.safetensors"
            ) from None


@cache
def shipped() -> Transformer:
    in_a_block = TransformerEncoderLayer, MultiheadAttention, Dropout
    classes = Module, Embedding, *in_a_block, LayerNorm, Linear
    return Transformer.from_layers(shipped_layers("nnviz.learn.language.transformer", *classes))
