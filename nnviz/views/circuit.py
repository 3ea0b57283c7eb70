"""Each kind of cell as a circuit: wires carry values, and gates turn valves."""

from collections.abc import Callable, Container

from nnviz.kernels.cell import CellKind
from nnviz.views.markup import number

Point = tuple[int, int]
RAIL, GATES, BUS = 44, 196, 252  # the heights of the memory, the gates and the input


class Circuit:
    """Collects SVG parts. Wires show the arrays under `on_wires`: values, or their gradients."""

    def __init__(self, kind: CellKind, arrays: Container[str], prefix: str, on_wires: str) -> None:
        self.kind, self.arrays, self.prefix, self.on_wires = kind, arrays, prefix, on_wires
        self.lines: list[str] = []
        self.parts: list[str] = []

    def has(self, name: str) -> bool:
        return name in self.arrays

    def wire(self, name: str, *points: Point, arrow: bool = False) -> None:
        key = self.on_wires + name
        bound = f' data-wire="{self.prefix}{key}" data-format="{self._style}"' * self.has(key)
        self.lines.append(f'<polyline class="nv-wire"{bound} points="{_points(points)}"/>')
        if arrow:  # a gradient flows against the values
            x, y = points[-1]
            base, tip = (x + 6, x - 8) if self.on_wires else (x - 6, x + 8)
            head = _points(((base, y - 8), (tip, y), (base, y + 8)))
            self.lines.append(f'<polygon class="nv-arrow" points="{head}"/>')

    @property
    def _style(self) -> str:
        return "e" if self.on_wires else ""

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
        """A flap where a gate's control line ends: along the wire when open, across when shut."""
        (x, y), colour = control[-1], self.kind.quantities[gate].colour
        upright = control[-2][1] == y  # the control arrives from the side of an upright wire
        self.lines.append(
            f'<polyline class="nv-control" stroke="{colour}" points="{_points(control)}"/>'
        )
        self.parts.append(
            f'<g class="nv-valve" data-level="{self.prefix}{share or gate}" style="--gate:{colour}"'
            f' transform="translate({x} {y}) rotate({90 * upright})"><circle class="nv-node" '
            'r="17"/><circle class="nv-fill" r="17"/><line x1="-13" x2="13"/></g>'
        )

    def gate(self, name: str, x: int, y: int = GATES) -> None:
        """A tank that fills with the gate's value, fed from the bus."""
        gate, key = self.kind.quantities[name], self.prefix + name
        title = gate.activation if name == "hidden" else name.removesuffix("_gate")
        box = f'x="{x - 43}" y="{y - 26}" width="86" height="52" rx="6"'
        opens = "" if self.on_wires else f' data-why="{key}"'
        self.parts.append(
            f'<g class="nv-gate" data-level="{key}"{opens} style="--gate:{gate.colour}">'
            f'<rect class="nv-node" {box}/><rect class="nv-fill" {box}/>'
            f'<text x="{x}" y="{y - 6}" text-anchor="middle">{title} {gate.symbol}</text>'
            f'<text x="{x}" y="{y + 16}" text-anchor="middle" class="nv-big">'
            f"{number(key, tag='tspan')}</text></g>"
        )

    def bus(self, *gates: tuple[str, int]) -> None:
        for name, x in gates:
            self.wire("", (8, BUS), (x, BUS), (x, GATES))
            self.gate(name, x)
            if self.on_wires:
                self.label(name, "", (x + 6, GATES + 43), "start")
        self.inputs((8, 272), "every gate reads ", " and h₋₁")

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
            f'[{values}{", …" * self.has("x2")}]<tspan class="nv-soft">{after}</tspan></text>'
        )


def _points(points: tuple[Point, ...]) -> str:
    return " ".join(f"{x},{y}" for x, y in points)


def _lstm(c: Circuit) -> None:
    c.bus(("forget_gate", 125), ("input_gate", 220), ("candidate", 315), ("output_gate", 410))
    c.wire("previous_cell", (8, RAIL), (125, RAIL))
    c.wire("kept", (125, RAIL), (315, RAIL))
    c.wire("cell", (315, RAIL), (548, RAIL), arrow=True)
    c.wire("candidate", (315, GATES), (315, 122))
    c.wire("written", (315, 122), (315, RAIL))
    c.wire("cell", (490, RAIL), (490, 88))
    c.wire("squashed", (490, 88), (490, 142))
    c.wire("shown", (490, 142), (490, GATES))
    c.wire("hidden", (490, GATES), (490, BUS - 12), (548, BUS - 12), arrow=True)
    c.valve("forget_gate", (125, GATES), (125, RAIL))
    c.valve("input_gate", (220, GATES), (220, 122), (315, 122))
    c.valve("output_gate", (410, GATES), (410, 142), (490, 142))
    c.node("+", (315, RAIL))
    c.node("tanh", (490, 88), 48)
    if c.has("projected"):
        c.node("W_hr", (490, GATES), 54)
    c.label("previous_cell", "c₋₁", (8, RAIL - 14), "start")
    c.label("kept", "kept", (220, RAIL - 14))
    c.label("written", "written", (326, 86), "start")
    c.label("cell", "cell c", (556, RAIL - 14), "end")
    c.label("hidden", "hidden h", (556, BUS + 18), "end")


def _gru(c: Circuit) -> None:
    c.bus(("reset_gate", 145), ("candidate", 265), ("update_gate", 385))
    c.wire("previous_hidden", (8, RAIL), (360, RAIL))
    c.wire("kept", (360, RAIL), (500, RAIL))
    c.wire("hidden", (500, RAIL), (548, RAIL), arrow=True)
    c.wire("previous_hidden", (55, RAIL), (55, 122))
    c.wire("recall", (55, 122), (145, 122))
    c.wire("recalled", (145, 122), (243, 122), (243, GATES))
    c.wire("candidate", (287, GATES), (287, 122), (410, 122))
    c.wire("written", (410, 122), (500, 122), (500, RAIL))
    c.valve("reset_gate", (145, GATES), (145, 122))
    c.valve("update_gate", (360, GATES), (360, RAIL))
    c.valve("update_gate", (410, GATES), (410, 122), share="opening")
    c.node("U·h + b′", (55, 122), 76)
    c.node("+", (500, RAIL))
    c.label("previous_hidden", "h₋₁", (8, RAIL - 14), "start")
    c.label("recalled", "recalled", (168, 104), "start")
    c.label("", "1 − z", (410, 98))
    c.label("kept", "kept", (382, RAIL + 26), "start")
    c.label("written", "written", (432, 150), "start")
    c.label("hidden", "hidden h", (556, RAIL - 20), "end")


def _rnn(c: Circuit) -> None:
    middle = 100
    c.wire("previous_hidden", (8, middle), (130, middle))
    c.wire("hidden.recurrent", (130, middle), (260, middle))
    c.wire("", (8, BUS - 20), (260, BUS - 20), (260, 180))
    c.wire("hidden.input", (260, 180), (260, middle))
    c.wire("hidden.sum", (260, middle), (410, middle))
    c.wire("hidden", (410, middle), (548, middle), arrow=True)
    c.node("× U", (130, middle), 44)
    c.node("× W", (260, 180), 44)
    c.node("+", (260, middle))
    c.gate("hidden", 410, middle)
    c.label("previous_hidden", "h₋₁", (8, middle - 16), "start")
    c.label("hidden.recurrent", "U·h", (200, middle - 16))
    c.label("hidden.input", "W·x", (272, 146), "start")
    c.label("hidden.sum", "+ biases", (312, middle - 34))
    c.label("hidden", "hidden h", (556, middle - 34), "end")
    c.inputs((8, BUS), "the input ")


DIAGRAMS: dict[str, Callable[[Circuit], None]] = {"LSTM": _lstm, "GRU": _gru, "RNN": _rnn}


def diagram(kind: CellKind, arrays: Container[str], prefix: str = "", on_wires: str = "") -> str:
    circuit = Circuit(kind, arrays, prefix, on_wires)
    DIAGRAMS[kind.name](circuit)
    return (
        f'<svg class="nv-circuit" viewBox="0 0 564 280" role="img" aria-label="The {kind.name} '
        f'cell as a circuit. The readout beside it has its numbers.">'
        f"{''.join(circuit.lines + circuit.parts)}</svg>"
    )
