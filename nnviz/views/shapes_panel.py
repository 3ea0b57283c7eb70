"""The Shapes tab: each tensor with named axes, and how `h_n` relates to `output`."""

from nnviz.explain.shapes import Tensor, Tie, tensors, ties
from nnviz.modules.recurrent_trace import RecurrentTrace
from nnviz.modules.trace import Trace

COLOURS = {False: "#009e73", True: "#cc79a7"}  # by direction; the letters F and B say it too


def shapes_panel(trace: Trace, row: int) -> str:
    cards = f'<div class="nv-tensors">{"".join(map(_card, tensors(trace)))}</div>'
    if not isinstance(trace, RecurrentTrace):
        return cards + "<p>Channels come before time here, unlike in a recurrent layer.</p>"
    if not trace.layout.has_layers:
        return cards + (
            "<p>A cell takes one step a call and returns only its new state. This page calls it "
            "in a loop, feeds each state back in, and stacks the hidden states as "
            "<code>output</code>.</p>"
        )
    found = ties(trace, row)
    return cards + _summary(trace, row, found) + _picture(trace, row, found)


def _card(tensor: Tensor) -> str:
    """A block whose sides are named by colour and position: down, deep, across."""
    *outer, (_, across) = tensor.axes
    down, deep = (*(size for _, size in outer), 1, 1)[:2]
    sheets = "".join(
        f'<g transform="translate({1 + 5 * n} {11 - 5 * n})">'
        f'<rect width="{9 * min(across, 6)}" height="{8 * min(down, 5)}"/><path d="'
        + "".join(f"M{9 * x} 0v{8 * min(down, 5)}" for x in range(1, min(across, 6)))
        + "".join(f"M0 {8 * y}h{9 * min(across, 6)}" for y in range(1, min(down, 5)))
        + '"/></g>'
        for n in reversed(range(min(deep, 3)))
    )
    arrows = [*"↓↗"[: len(outer)], "→"]
    axes = "".join(
        f"<div>{arrow} <small>{name} =</small> <b>{size}</b></div>"
        for arrow, (name, size) in zip(arrows, tensor.axes, strict=True)
    )
    shape = tuple(size for _, size in tensor.axes)
    return (
        f'<div class="nv-card"><div><b>{tensor.name}</b> <code>{shape}</code></div>'
        f'<svg viewBox="0 0 68 53" aria-hidden="true">{sheets}</svg>{axes}</div>'
    )


def _summary(trace: RecurrentTrace, row: int, found: list[Tie]) -> str:
    said = [
        "<code>output</code> holds every step of the top layer; <code>h_n</code> holds the last "
        "state of every layer and direction."
    ]
    if found[-1].reverse:
        last = "output[:, -1]" if trace.layout.batch_first else "output[-1]"
        said.append(
            f"<b><code>{last}</code> is not the final state.</b> The backward direction ends at "
            f"step 0, so its final state is <code>{found[-1].output}</code>; at the last step it "
            "has read only one input."
        )
    if trace.lengths[row] < trace.steps:
        said.append(f"Row {row} ends at step {trace.lengths[row] - 1}; after that, output is 0.")
    if trace.c_n is not None:
        said.append("<code>c_n</code> appears nowhere in <code>output</code>.")
    return f'<p class="nv-prose">{" ".join(said)}</p>'


def _picture(trace: RecurrentTrace, row: int, found: list[Tie]) -> str:
    steps, length, top = trace.steps, trace.lengths[row], [tie for tie in found if tie.output]
    drawn = sorted({0, 1, 2, length - 2, length - 1, length, steps - 1} & set(range(steps)))
    drawn = list(range(steps)) if steps <= 9 else drawn
    place, x, body = {}, 86, []
    for t in drawn:
        if t and t - 1 not in place:
            body.append(f'<text x="{x + 10}" y="76" text-anchor="middle">…</text>')
            x += 24
        place[t], x = x, x + 36
    height = max(150, 34 + 27 * len(found))
    body.append(f'<text y="14" font-weight="700">output, row {row}</text>')
    body.append(f'<text x="470" y="14" font-weight="700">h_n, row {row}</text>')
    for tie in top:
        y, colour = 56 + 30 * tie.reverse, COLOURS[tie.reverse]
        body.append(f'<text y="{y + 18}">{"← backward" if tie.reverse else "forward →"}</text>')
        for t in drawn:
            mark = "FB"[tie.reverse] if t == tie.step else "0" if t >= length else ""
            body.append(_box(place[t], y, 32, colour if t == tie.step else "", mark))
            if not tie.reverse:
                body.append(f'<text x="{place[t] + 16}" y="38" text-anchor="middle">{t}</text>')
    for index, tie in enumerate(found):
        y, colour = 26 + 27 * index, COLOURS[tie.reverse] if tie.output else ""
        where = f"layer {tie.layer}" + (" backward" if tie.reverse else " forward") * (len(top) > 1)
        equal = f"= {tie.output}" if tie.output else "is in no slice of output"
        body.append(_box(470, y, 32, colour, "FB"[tie.reverse] if tie.output else ""))
        body.append(
            f'<text x="510" y="{y + 17}" class="nv-soft">{where}</text><text x="632" y="{y + 17}" '
            f'font-weight="{700 if tie.output else 400}">{tie.state} {equal}</text>'
        )
        if tie.output:
            centre = place[tie.step] + 16
            route = f"M{centre} 110V130H448" if tie.reverse else f"M{centre} 56V46H458"
            body.append(f'<path class="nv-tie" stroke="{colour}" d="{route}V{y + 12}H470"/>')
    label = "; ".join(f"{tie.state} equals {tie.output or 'no slice of output'}" for tie in found)
    return (
        f'<div class="nv-scroll" tabindex="0"><svg class="nv-ties" viewBox="0 0 900 {height}" '
        f'role="img" aria-label="{label}">{"".join(body)}</svg></div>'
    )


def _box(x: int, y: int, width: int, colour: str, mark: str) -> str:
    style = f' style="fill:{colour}88;stroke:{colour}"' if colour else ""
    return (
        f'<rect x="{x}" y="{y}" width="{width}" height="24" rx="4"{style}/>'
        f'<text x="{x + width / 2}" y="{y + 17}" text-anchor="middle" '
        f'font-weight="700">{mark}</text>'
    )
