"""The options of layers with heads, and how they must fit together."""

from dataclasses import dataclass
from typing import Any

from nnviz.core.errors import UserError
from nnviz.core.options import Options, bias_option, option, size_option

_LEFT_OUT = "nnviz leaves this option out, so it must be False."


@dataclass(frozen=True)
class HeadOptions(Options):
    """Those of any layer whose heads share out its width."""

    embed_dim: int = size_option("Width of each token, which the heads share out.", 1024)
    num_heads: int = size_option("Each head gets embed_dim / num_heads of the width.", 16)

    def _check_together(self) -> None:
        if self.embed_dim % self.num_heads:
            raise UserError(
                f"embed_dim={self.embed_dim} must be a multiple of num_heads={self.num_heads}, "
                "since the heads share it out equally."
            )

    def fitted_to(self, name: str, value: Any) -> tuple[dict[str, Any], str]:
        wanted = vars(self) | {name: value}
        width, heads = wanted["embed_dim"], wanted["num_heads"]
        is_rotary = wanted.get("rotary", False)
        pair = 1 + is_rotary
        if width % (heads * pair) == 0:
            return {}, ""
        why = f"The heads share the width equally{', in pairs for rotary' * is_rotary}, so"
        if name != "embed_dim":
            width += -width % (heads * pair)
            return {"embed_dim": width}, f"{why} embed_dim is now {width}."
        if width % pair:
            return {"rotary": False, "num_heads": 1}, f"{why} there is now one head, without it."
        heads = max(count for count in range(1, heads) if width % (count * pair) == 0)
        return {"num_heads": heads}, f"{why} num_heads is now {heads}."

    @property
    def head_dim(self) -> int:
        return self.embed_dim // self.num_heads


@dataclass(frozen=True)
class MultiheadAttentionOptions(HeadOptions):
    """The options of `MultiheadAttention`.

    >>> MultiheadAttentionOptions(8, 2).num_heads
    2
    """

    dropout: float = option(
        float, "Share of the weights zeroed in training.", 0.0, minimum=0, maximum=1, rare=True
    )
    bias: bool = bias_option()
    add_bias_kv: bool = option(bool, _LEFT_OUT, False, rare=True)
    add_zero_attn: bool = option(bool, _LEFT_OUT, False, rare=True)
    kdim: int | None = option(int, "Width of `key`.", None, minimum=1, optional=True, rare=True)
    vdim: int | None = option(int, "Width of `value`.", None, minimum=1, optional=True, rare=True)
    batch_first: bool = option(bool, "Sequences are (batch, steps, features).", False, rare=True)
    scaled: bool = option(bool, "Divide scores by √(head width).", True, in_pytorch=False)
    rotary: bool = option(bool, "Turn queries and keys by position.", False, in_pytorch=False)

    def _check_together(self) -> None:
        for name in "add_bias_kv", "add_zero_attn":
            if getattr(self, name):
                raise UserError(
                    f"{name}=True is not supported: it adds a key that is no step of the input. "
                    "Append that step to `key` and `value` yourself."
                )
        super()._check_together()
        if self.rotary and self.head_dim % 2:
            raise UserError(
                f"rotary=True turns pairs of units, so each head needs an even width, but "
                f"embed_dim / num_heads is {self.head_dim}."
            )

    @property
    def widths(self) -> tuple[int, int, int]:
        """Those of the query, the key and the value."""
        return self.embed_dim, self.kdim or self.embed_dim, self.vdim or self.embed_dim
