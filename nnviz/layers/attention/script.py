"""The scripts of attention: a call of the framework's own layer, or its equations written out."""

from collections.abc import Iterator, Mapping
from dataclasses import replace

import numpy as np

from nnviz.core.arrays import Array
from nnviz.core.hooks import Force
from nnviz.display.scripts.plain import PlainScript, number
from nnviz.display.scripts.program import CPP, NNVIZ, PYTORCH, Program
from nnviz.layers.attention.masks import Masking, causal_mask
from nnviz.layers.attention.positions import rotation_lines
from nnviz.layers.attention.record import AttentionRecord, MultiheadRecord
from nnviz.layers.forced_script import as_slice, clipped, hook_lines, hook_notes
from nnviz.layers.scripted import ScriptedTrace, dropout_notes

# Without this line, eval mode would take another path, which differs where a mask hides steps.
SLOW_PATH = (
    "torch.backends.mha.set_fastpath_enabled(False)  # The fast path treats masks otherwise."
)


class _AttentionScripts(AttentionRecord, ScriptedTrace):
    def acting_forces(self) -> list[Force]:
        acting = [f for f in self.forces if not f.reverse and f.layer in range(self.num_heads)]
        return [clipped(force, *self.heads.quantities[force.name].shape[2:]) for force in acting]

    def setup_lines(self, module: str) -> list[str]:
        return hook_lines(self.acting_forces(), module)

    def script_notes(self, language: str) -> list[str]:
        return self.hook_notes()

    def hook_notes(self) -> list[str]:
        return hook_notes(self.heads.replaced, self.forces, self.other_hooks)

    def _forced(self, name: str, variable: str = "") -> Iterator[str]:
        for force in (each for each in self.acting_forces() if each.name == name):
            place = f":, {force.layer:d}, {as_slice(force.steps)}, {as_slice(force.units)}"
            yield f"{variable or name}[{place}] = {number(force.value)}"

    def _score_lines(self, script: PlainScript) -> None:
        script.add(*self._forced("queries"), *self._forced("keys"))
        scale = f" * {number(self.heads.scale)}" if self.heads.scale != 1 else ""
        script.add(f"scores = queries @ keys.transpose(-2, -1){scale}")

    def _read_lines(self, script: PlainScript, blind_reads_zero: bool) -> None:
        script.add(*self._forced("scores"), "attention = scores.softmax(-1)")
        if blind_reads_zero and np.isneginf(self.scores).all(axis=-1).any():
            script.add(
                "# A query whose keys are all hidden reads 0.",
                "attention = attention.masked_fill(scores.isneginf().all(-1, True), 0)",
            )
        if self.heads.dropout is not None:
            script.add(f"attention = attention * {script.given('dropout', self.heads.dropout)}")
        script.add(*self._forced("weights", "attention"), *self._forced("values"))
        script.add("read = attention @ values", *self._forced("read"))


class MultiheadScripts(MultiheadRecord, _AttentionScripts):
    is_chained = True

    def masking(self) -> Masking:
        given = self.arguments.get
        flags = given("need_weights", True), given("is_causal", False)
        return Masking(given("attn_mask"), given("key_padding_mask"), *map(bool, flags))

    def is_in_torch(self, language: str) -> bool:
        """A chain of layers could not pass it a key and a value, so there it is written out."""
        return False

    def can_be_called(self, language: str) -> bool:
        if language == NNVIZ:
            return True
        if self.acting_forces() or self.options.beyond_pytorch():
            return False
        # libtorch's layer has one layout, and other rules for masks.
        is_usual = self.layout.axes == ["steps", "batch"] and {*self.arguments} <= {"key", "value"}
        return language == PYTORCH or is_usual

    def draws_masks(self) -> bool:
        return self.heads.dropout is not None

    def script_notes(self, language: str) -> list[str]:
        """Where its equations are written out, they use the very mask that dropout drew."""
        is_redrawn = self.draws_masks() and language == NNVIZ
        return self.hook_notes() + (dropout_notes(self, language) if is_redrawn else [])

    def program(self, language: str) -> Program:
        need_weights = self.masking().need_weights
        results = ["output", "attention"][: 1 + need_weights]
        if not self.can_be_called(language):
            program = self.plain_program(language)
            unbatched = need_weights and not self.layout.batched
            lines = ["attention = attention[0]" + ";" * (language == CPP)] * unbatched
            return replace(program, results=results, run=[*program.run, *lines])
        program = self.built_program(language)
        if self.draws_masks() and language != NNVIZ:
            program = replace(program, notes=[*program.notes, *dropout_notes(self, language)])
        inputs, keywords = call_arguments(self.arguments, program, language)
        key = "key" if "key" in inputs else "x"
        given = ["x", key, "value" if "value" in inputs else key]
        if language == CPP:
            flags = "{}, /*need_weights=*/true, {}, /*average_attn_weights=*/false"
            run = ["auto [output, attention] = model->forward(", f"  {', '.join(given)}, {flags});"]
        else:
            given += [f"{k}={v}" for k, v in keywords.items() if k not in ("key", "value")]
            given += ["average_attn_weights=False"] * need_weights
            run = [f"output, {'attention' if need_weights else '_'} = model({', '.join(given)})"]
            run = [SLOW_PATH] * self.needs_slow_path(language) + run
        return replace(program, inputs=inputs, results=results, run=[*program.run[:-1], *run])

    def needs_slow_path(self, language: str) -> bool:
        could_hurry = self.options.batch_first and not self.origin.training
        return language == PYTORCH and could_hurry and self.heads.mask is not None

    def plain_lines(self, script: PlainScript) -> None:
        key = "x" if self.key is self.input else script.given("key", self.key)
        value = key if self.value is self.key else script.given("value", self.value)
        turn = ".unsqueeze(0)" if not self.layout.batched else ""
        turn = turn or ("" if self.options.batch_first else ".transpose(0, 1)")
        script.add("# Each of these three ends as (batch, heads, steps, head width).")
        for index, (name, x) in enumerate({"queries": "x", "keys": key, "values": value}.items()):
            heads = [self.num_heads, self.options.head_dim]
            script.add(
                *self._projection_lines(script, index, name, x + turn),
                f"{name} = {name}.unflatten(-1, {heads}).transpose(1, 2)",
            )
            if self.options.rotary and name != "values":
                script.add(*rotation_lines(name, self.heads.quantities[name].shape, script.dtype))
        self._score_lines(script)
        self._mask_lines(script)
        self._read_lines(script, blind_reads_zero=not self.masking().need_weights)
        weight, bias = (script.weight(f"out_proj.{k}", self.parameters) for k in ("weight", "bias"))
        script.add(f"x = read.transpose(1, 2).flatten(2) @ {weight}.T")
        script.add(*[f"x = x + {bias}"] * self._bias)
        if turn:
            script.add(f"x = x{turn if self.layout.batched else '[0]'}")

    @property
    def _bias(self) -> bool:
        return "in_proj_bias" in self.parameters

    def _projection_lines(self, script: PlainScript, index: int, name: str, x: str) -> list[str]:
        third = f".chunk(3)[{index}]"
        if "in_proj_weight" in self.parameters:
            weight = script.weight("in_proj_weight", self.parameters) + third
        else:
            weight = script.weight(f"{'qkv'[index]}_proj_weight", self.parameters)
        bias = script.weight("in_proj_bias", self.parameters) + third
        return [f"{name} = {x} @ {weight}.T", *[f"{name} = {name} + {bias}"] * self._bias]

    def _mask_lines(self, script: PlainScript) -> None:
        masking, (batch, _, queries, keys) = self.masking(), self.scores.shape
        if (mask := masking.attn_mask) is not None:
            mask = mask if masking.used_mask else causal_mask(queries, keys)
            mask = mask if mask.ndim == 2 else mask.reshape(self.scores.shape)
            script.add(_masked(script, "attn_mask", mask))
        if (padding := masking.padding) is not None:
            script.add(_masked(script, "key_padding_mask", padding.reshape(batch, 1, 1, keys)))


class BareScripts(_AttentionScripts):
    has_torch_twin = False

    def program(self, language: str) -> Program:
        if language != NNVIZ and not (language == PYTORCH and self._is_pytorchs_function()):
            return self.plain_program(language)
        program = self.built_program(NNVIZ)
        inputs, keywords = call_arguments(self.arguments, program, language)
        given = ["x", *(k if k in ("key", "value") else f"{k}={v}" for k, v in keywords.items())]
        if language == NNVIZ:
            run = [*program.run[:-1], f"output = model({', '.join(given)})"]
            return replace(program, inputs=inputs, run=run)
        given += [f"scale={number(self.heads.scale)}"] * (self.options.scale is not None)
        given += ["enable_gqa=True"] * self._shares_heads("key")
        run = [f"output = nn.functional.scaled_dot_product_attention({', '.join(given)})"]
        return replace(program, parts=[], inputs=inputs, run=run)

    def _is_pytorchs_function(self) -> bool:
        """That function takes a mask or `is_causal`, and never both."""
        if self.queries is None or self.acting_forces() or self.options.blind_reads != "zero":
            return False
        is_alike = self.arguments["key"].shape[:-1] == self.arguments["value"].shape[:-1]
        return is_alike and not {"attn_mask", "is_causal"} <= self.arguments.keys()

    def _shares_heads(self, name: str) -> bool:
        return self.input.ndim == 4 and self.arguments[name].shape[1] != self.num_heads

    def plain_lines(self, script: PlainScript) -> None:
        with_heads = ".unsqueeze(-3)" * (4 - self.input.ndim)
        script.add("# Each of these is (batch, heads, steps, units).")
        script.add(f"{'scores' if self.queries is None else 'queries'} = x{with_heads}")
        for name in (each for each in ("key", "value") if each in self.arguments):
            given = script.given(name, self.arguments[name])
            if self._shares_heads(name):
                copies = self.num_heads // self.arguments[name].shape[1]
                given += f".repeat_interleave({copies}, 1)"
            script.add(f"{name}s = {given}{with_heads}")
        if self.queries is not None:
            self._score_lines(script)
        if (mask := self.arguments.get("attn_mask")) is not None:
            mask = mask[:, None] if mask.ndim == self.input.ndim == 3 else mask
            script.add(_masked(script, "attn_mask", mask, hides=False))
        if "is_causal" in self.arguments:
            script.add(_masked(script, "", causal_mask(*self.scores.shape[2:])))
        self._read_lines(script, blind_reads_zero=self.options.blind_reads == "zero")
        script.add(f"x = read.reshape({list(self.output.shape)})")


def call_arguments(
    arguments: Mapping[str, Array], program: Program, language: str
) -> tuple[dict[str, Array], dict[str, str]]:
    """The program's inputs with those of these arguments, and the Python for each argument."""
    inputs, keywords = dict(program.inputs), {}
    for name, array in arguments.items():
        if name in ("need_weights", "is_causal"):
            keywords[name] = str(bool(array))
        elif name in ("attn_mask", "src_mask") and _is_causal(array):
            sizes = ", ".join(map(str, array.shape))
            in_torch = f"torch.ones({sizes}, dtype=torch.bool).triu(1)"
            keywords[name] = f"nnviz.causal_mask({sizes})" if language == NNVIZ else in_torch
        else:
            inputs[name] = array if array.dtype == bool else array.astype(program.dtype)
            keywords[name] = name
    return inputs, keywords


def _is_causal(mask: Array) -> bool:
    return mask.dtype == bool and mask.ndim == 2 and np.array_equal(mask, causal_mask(*mask.shape))


def _masked(script: PlainScript, name: str, mask: Array, hides: bool = True) -> str:
    """The line that applies a mask. `hides` is what True does in a boolean one."""
    if mask.dtype != bool:
        return f"scores = scores + {script.given(name, mask)}"
    if hides and _is_causal(mask):
        hidden = f"torch.ones({list(mask.shape)}).triu(1) == 1"
    else:
        hidden = ("" if hides else "~") + script.given(name, mask)
    return f"scores = scores.masked_fill({hidden}, -torch.inf)"
