"""The parts of a cell's circuit: wires carry values, and gates turn valves."""

from collections.abc import Container, Mapping
from html import escape

from nnviz.display.markup import number
from nnviz.layers.recurrent.quantity import Quantity

Point = tuple[int, int]
RAIL, GATES, BUS = 44, 196, 252  # The memory, the gates and the input lie at these heights.


class Circuit:
    """Collects SVG parts. Wires show the arrays under `on_wires`: values, or their gradients."""

    def __init__(
        self, quantities: Mapping[str, Quantity], arrays: Container[str], prefix: str, on_wires: str
    ) -> None:
        self.quantities, self.arrays = quantities, arrays
        self.prefix, self.on_wires = prefix, on_wires
        self.lines: list[str] = []
        self.parts: list[str] = []

    def svg(self, name: str) -> str:
        return (
            f'<svg class="nv-circuit" viewBox="0 0 564 280" role="img" '
            f'aria-label="The {escape(name)} cell as a circuit. The readout has its numbers.">'
            f"{''.join(self.lines + self.parts)}</svg>"
        )

    def legend(self) -> str:
        """It explains valves only in a circuit that has some."""
        has_valves = any("nv-valve" in part for part in self.parts)
        return f'<div class="nv-key">{_WIRES_KEY}{_VALVES_KEY if has_valves else ""}</div>'

    def has(self, name: str) -> bool:
        return name in self.arrays

    def wire(self, name: str, *points: Point, arrow: bool = False) -> None:
        key = self.on_wires + name
        bound = (
            f' data-wire="{self.prefix}{key}" data-format="{self._style}"' if self.has(key) else ""
        )
        self.lines.append(f'<polyline class="nv-wire"{bound} points="{_points(points)}"/>')
        if bound:
            # Dots travel along this twin of the wire while the player moves.
            along = _points(points[::-1] if self.on_wires else points)
            level = f'data-level="{self.prefix}{key}" data-format="{self._style}"'
            self.lines.append(f'<polyline class="nv-flow" {level} points="{along}"/>')
        if arrow:
            # A gradient flows against the values.
            x, y = points[-1]
            base, tip = (x + 6, x - 8) if self.on_wires else (x - 6, x + 8)
            head = _points(((base, y - 8), (tip, y), (base, y + 8)))
            self.lines.append(f'<polygon class="nv-arrow" points="{head}"/>')

    @property
    def _style(self) -> str:
        return "e" if self.on_wires else "-" if self.has("idle") else ""

    def label(self, name: str, text: str, at: Point, anchor: str = "middle") -> None:
        key = self.on_wires + name
        style = "-" if name == "hidden" and self.has("projected") else self._style
        value = number(self.prefix + key, style, "tspan") if self.has(key) else ""
        text = f"∂ {text}" if value and self.on_wires else text
        self.parts.append(
            f'<text x="{at[0]}" y="{at[1]}" text-anchor="{anchor}">'
            f'<tspan class="nv-soft">{text} </tspan>{value}</text>'
        )

    def node(self, text: str, at: Point, width: int = 26) -> None:
        x, y = at
        self.parts.append(
            f'<rect class="nv-node" x="{x - width / 2}" y="{y - 13}" width="{width}" height="26" '
            f'rx="13"/><text x="{x}" y="{y + 5}" text-anchor="middle">{text}</text>'
        )

    def valve(self, gate: str, *control: Point, share: str = "") -> None:
        """Two jaws where a gate's control line ends. They close on the wire as the gate shuts."""
        (x, y), colour = control[-1], self.quantities[gate].colour
        upright = control[-2][1] == y  # The control then arrives from the side.
        # The line stops at the valve's edge, so that the opening shows only the wire.
        edge = (x - 21 * (1 if control[-2][0] < x else -1), y) if upright else (x, y + 21)
        points = _points((*control[:-1], edge))
        self.lines.append(f'<polyline class="nv-control" stroke="{colour}" points="{points}"/>')
        self.parts.append(
            f'<g class="nv-valve" data-level="{self.prefix}{share or gate}" data-about="{gate}" '
            f'style="--gate:{colour}"'
            f' transform="translate({x} {y}) rotate({90 if upright else 0})">'
            '<rect class="nv-housing" x="-12" y="-21" width="24" height="42" rx="5"/>'
            '<rect class="nv-jaw" x="-12" y="-21" width="24" height="21" rx="4"/>'
            '<rect class="nv-jaw nv-lower" x="-12" y="0" width="24" height="21" rx="4"/></g>'
        )

    def gate(self, name: str, x: int, y: int = GATES) -> None:
        """A tank that fills with the gate's value, fed from the bus."""
        gate, key = self.quantities[name], self.prefix + name
        title = gate.activation if name == "hidden" else name.removesuffix("_gate")
        box = f'x="{x - 43}" y="{y - 26}" width="86" height="52" rx="6"'
        opens = "" if self.on_wires else f' data-why="{key}"'
        self.parts.append(
            f'<g class="nv-gate" data-level="{key}"{opens} style="--gate:{gate.colour}">'
            f'<rect class="nv-node" {box}/><rect class="nv-fill" {box}/>'
            f'<text x="{x}" y="{y - 6}" text-anchor="middle">{title} {gate.symbol}</text>'
            f'<text x="{x}" y="{y + 16}" text-anchor="middle" class="nv-big">'
            f"{number(key, '-' if self.has('idle') else '', 'tspan')}</text></g>"
        )

    def bus(self, *gates: tuple[str, int], also_reads: str = " and h₋₁") -> None:
        """The line that brings the input to each gate, at its distance from the left."""
        for name, x in gates:
            self.wire("", (8, BUS), (x, BUS), (x, GATES))
            self.gate(name, x)
            if self.on_wires:
                self.label(name, "", (x + 6, GATES + 43), "start")
        self.inputs((8, 272), "every gate reads ", also_reads)

    def inputs(self, at: Point, before: str, after: str = "") -> None:
        """The first channels of x, with their values."""
        present = [name for name in ("x0", "x1") if self.has(name)]
        values = ", ".join(
            number(self.prefix + self.on_wires + name, self._style, "tspan") for name in present
        )
        if self.on_wires:
            before, after = "∂ input ", ""
        self.parts.append(
            f'<text x="{at[0]}" y="{at[1]}"><tspan class="nv-soft">{before}x = </tspan>'
            f"[{values}{', …' if self.has('x2') else ''}]"
            f'<tspan class="nv-soft">{after}</tspan></text>'
        )


def _points(points: tuple[Point, ...]) -> str:
    return " ".join(f"{x},{y}" for x, y in points)


def plain_circuit(c: Circuit) -> None:
    """For a cell that draws none of its own: each gate feeds one box, which makes the new state."""
    gates = [name for name, each in c.quantities.items() if each.activation]
    spacing = min(110, 440 // len(gates))
    places = [282 + spacing * (2 * index - len(gates) + 1) // 2 for index in range(len(gates))]
    for name, x in zip(gates, places, strict=True):
        c.wire(name, (x, GATES), (x, 120), (282, RAIL))
    c.bus(*zip(gates, places, strict=True), also_reads="")
    c.wire("previous_hidden", (8, RAIL), (282, RAIL))
    c.wire("hidden", (282, RAIL), (548, RAIL), arrow=True)
    c.node("step", (282, RAIL), 60)
    c.label("previous_hidden", "h₋₁", (8, RAIL - 14), "start")
    c.label("hidden", "hidden h", (556, RAIL - 14), "end")


_WIRES_KEY = (
    '<span><i class="nv-key-wire nv-positive"></i>positive</span>'
    '<span><i class="nv-key-wire nv-negative"></i>negative</span>'
    '<span><i class="nv-key-size"></i>thicker is larger</span>'
)
_VALVES_KEY = (
    '<span><i class="nv-key-valve"></i>open</span>'
    '<span><i class="nv-key-valve nv-shut"></i>shut</span>'
)
