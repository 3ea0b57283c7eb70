"""The power-average pooling layer, and how it explains itself. power_mean.py has its maths."""

import math
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from nnviz.core.arrays import Array
from nnviz.core.errors import UserError
from nnviz.core.options import extent_option, option
from nnviz.core.printing import printed
from nnviz.display.figure import POSITIVE
from nnviz.display.markup import case, equation, number, readout
from nnviz.display.mixing import Mixing
from nnviz.display.phrases import Phrase, first_that_holds
from nnviz.display.scene import Position
from nnviz.display.scripts.program import CPP
from nnviz.display.terms import Sum
from nnviz.display.timeline import Timeline
from nnviz.layers.trace import Gradients
from nnviz.layers.window import power_mean
from nnviz.layers.window.mixing import power_mean_mixings
from nnviz.layers.window.module import WindowLayer
from nnviz.layers.window.pooling import PoolOptions, PoolTrace, ceil_mode_option, pool_stride_option
from nnviz.layers.window.surprises import Case, odd_results, partial_window
from nnviz.layers.window.trace import Explanation
from nnviz.layers.window.windows import Window

OTHER_POWERS = (1, 2, 4, 8, math.inf)


@dataclass(frozen=True)
class LPPool1dOptions(PoolOptions):
    """The options of `LPPool1d`.

    >>> LPPool1dOptions(2, 4).kernel_size
    4
    """

    norm_type: float = option(
        float,
        "The power p: 1 sums, and inf takes the largest magnitude.",
        offers=("0.5", "1", "1.5", "2", "3", "4", "8", "100", "inf", "-inf"),
    )
    kernel_size: int = extent_option("Samples in each window.")
    stride: int | None = pool_stride_option()
    ceil_mode: bool = ceil_mode_option()

    def _check_together(self) -> None:
        if self.norm_type == 0:
            raise UserError("norm_type must not be 0, as the result is a 1/p-th power. Try 1 or 2.")

    def window(self) -> Window:
        return Window(self.kernel_size, self.stride or self.kernel_size, ceil_mode=self.ceil_mode)


class LPPoolTrace(PoolTrace):
    rule = "y = (kernel · mean(x<sup>p</sup>))<sup>1/p</sup>; at p = inf, max |x|."

    def why_not_finite(self) -> str:
        if self.options.norm_type % 2 == 0 or not (self.input < 0).any():
            return ""
        return (
            f"With norm_type={self.options.norm_type:g}, negative samples lead to the root of a "
            "negative number. Use an even norm_type, or put abs or a ReLU in front."
        )

    def explanation(self, where: Position) -> Explanation:
        window, p, x = self.window, self.options.norm_type, self.open_input(where)
        powers, samples = power_mean.powers(x, p), power_mean.samples_in(window, self.steps)
        arrays = {name: values.T for name, values in self._plain_poolings(x).items()}
        arrays |= {f"p={other}": power_mean.forward(x, other, window).T for other in OTHER_POWERS}
        arrays |= {"powers": power_mean.fold(powers, window, np.add).T, "samples": samples[:, None]}
        arrays["partial"] = arrays["samples"] < window.size
        drawing = self.pool_drawing(where, "|x|" if math.isinf(p) else f"x^{p:g}", powers)
        result = readout("output", "output")
        if math.isinf(p):
            symbols, numbers = f"y = {'max' if p > 0 else 'min'} |x|", f"= {result}"
            drawing["picked"] = power_mean.winners(x, p, window).T
        else:
            scaled = case("partial", 1, f"{window.size}/{number('samples', 'd')} × ")
            symbols = "y = (kernel · mean(x<sup>p</sup>))<sup>1/p</sup>"
            numbers = f"= ({scaled}{number('powers')})<sup>1/{p:g}</sup> = {result}"
        plain = f"average {number('average', tag='b')}, max {number('max', tag='b')}"
        rows = equation("output", "one window", symbols, numbers, "var(--nv-accent)", "output")
        rows += as_p_grows() + equation("beside it", "plain pooling", "", plain)
        return Explanation(arrays, rows, self._phrase(where), drawing)

    @np.errstate(all="ignore")
    def _plain_poolings(self, x: Array) -> dict[str, Array]:
        """Average and max pooling of (..., samples) over the same windows."""
        samples = power_mean.samples_in(self.window, self.steps).astype(x.dtype)
        average = power_mean.fold(x, self.window, np.add) / samples
        return {"average": average, "max": power_mean.fold(x, self.window, np.maximum)}

    def odd_results(self, where: Position) -> list[Case]:
        return odd_results(self.open_input(where), self.options.norm_type, self.window)

    def partial_window(self) -> Case:
        return partial_window(self.steps, self.options.norm_type, self.window)

    def _phrase(self, where: Position) -> Phrase:
        odd, (is_partial, partial) = self.odd_results(where), self.partial_window()
        usual = "pools inputs {first:d} to {last:d}."
        return first_that_holds(
            *((holds & is_partial, f"{text} It {partial}") for holds, text in odd),
            *odd,
            (is_partial, f"{usual} It {partial}"),
            otherwise=usual,
        )

    def output_sum(self, where: Position) -> Sum:
        """The sum under the root. At p = ±inf, only one sample counts."""
        window, p, x = self.window, self.options.norm_type, self.open_input(where)
        powers, samples = power_mean.powers(x, p), power_mean.samples_in(window, self.steps)
        if math.isinf(p):
            picked = power_mean.winners(x, p, window).T[:, :, None] == np.arange(window.size)
            taps, root = self.tap_terms("|x[{}]|", powers, ("tuk", picked)), None
        else:
            scale = [("t", window.size / samples)] if samples[-1] < window.size else []
            taps, root = self.tap_terms(f"x[{{}}]^{p:g}", powers, *scale), f"^(1/{p:g})"
        return Sum([taps], power_mean.totals(x, p, window).T, root, self.open_output(where))

    def mixings(self, where: Position) -> list[Mixing]:
        return power_mean_mixings(self, where)

    def draw_outputs(self, timeline: Timeline, where: Position) -> None:
        rows = zip(where.units, self.open_input(where), self.open_output(where).T, strict=True)
        for unit, x, y in rows:
            title = f"output {unit}" if self.input.shape[-2] > 1 else "output"
            series = {f"p = {self.options.norm_type:g}": y} | self._plain_poolings(x)
            timeline.lines(title, series, 130, **timeline.along_steps())
            self.mark_surprises(timeline, y)

    def mark_surprises(self, timeline: Timeline, y: Array) -> None:
        """In the latest row, which has one unit's results."""
        broken, partial = np.flatnonzero(~np.isfinite(y)), np.flatnonzero(self.partial_window()[0])
        timeline.marks("NaN or infinite", timeline.at(broken), 0 * broken, "x-thin", POSITIVE)
        heights = np.where(np.isfinite(y), y, 0)[partial]
        timeline.marks(
            "partial window", timeline.at(partial), heights, "diamond-open", POSITIVE, 14
        )

    def remarks(self, where: Position) -> list[str]:
        sentences, y = super().remarks(where), self.open_output(where)
        if not self.window.ceil_mode:
            sentences = [
                x.replace("fill a window", "fill a window, and ceil_mode is off") for x in sentences
            ]
        for holds, text in self.odd_results(where):
            if len(found := np.argwhere(holds)):
                step, column = found[0]
                mark = "" if np.isfinite(y[step, column]) else "× "
                whose = f" of channel {where.units[column]}" if self.input.shape[-2] > 1 else ""
                others = f" The same holds for {len(found) - 1} more." if len(found) > 1 else ""
                sentences.append(f"{mark}Output {step}{whose} {text}{others}")
        is_partial, text = self.partial_window()
        return [*sentences, f"◇ Output {len(y) - 1} {text}"] if is_partial.any() else sentences

    def script_notes(self, language: str) -> list[str]:
        if language != CPP or not math.isinf(self.options.norm_type):
            return []
        return [
            "WARNING: libtorch gets an infinite norm_type wrong, so this prints other numbers "
            "than PyTorch and nnviz. For inf, apply MaxPool1d to x.abs(); for -inf, apply it to "
            "-x.abs() and negate the result."
        ]


def as_p_grows() -> str:
    """A row of the readout with the window's result at each of the other powers."""
    others = "".join(
        f"<span><small>p = {'∞' if math.isinf(p) else p}</small>{number(f'p={p}')}</span>"
        for p in OTHER_POWERS
    )
    return equation("as p grows", "from sum to peak", "", f'<span class="nv-row">{others}</span>')


class LPPool1d(WindowLayer[LPPool1dOptions]):
    """y = (kernel_size × mean(x^p))^(1/p) over each window, which for a full one is (Σ x^p)^(1/p).

    As in PyTorch it takes no absolute value, except at p = ±inf. It takes (batch, channels, length)
    or (channels, length). The new length is ⌊(length − kernel_size) / stride⌋ + 1, or rounded up
    with `ceil_mode`.

    >>> LPPool1d(2, kernel_size=2)([[3.0, 4.0, 5.0, 12.0]])
    array([[ 5., 13.]])
    """

    options_type = LPPool1dOptions
    trace_type = LPPoolTrace

    def _compute(self, x: Array, weights: Mapping[str, Array]) -> Array:
        return power_mean.forward(x, self.options.norm_type, self._window_over(x))

    def _gradients(self, trace: LPPoolTrace, grad: Array) -> Gradients:
        p = trace.options.norm_type
        return Gradients(power_mean.backward(trace.input, p, trace.window, grad), {})

    def _arguments(self, libtorch: bool) -> str:
        stride = self.options.window().stride if libtorch else self.options.stride
        return printed(libtorch, **self.options.as_dict() | {"stride": stride})
