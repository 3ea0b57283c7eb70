"""The layers on a run's map, within blocks that fold."""

from collections.abc import Container, Mapping, Sequence
from dataclasses import dataclass
from html import escape
from itertools import groupby

import numpy as np

from nnviz.core.listing import counted
from nnviz.models.pictures import rows, thumbnail
from nnviz.models.record import RunRecord
from nnviz.models.recorder import module_name
from nnviz.models.run_layer import RunLayer

_ROWS_AT_FIRST = 14  # Blocks start unfolded, level by level, while the map has no more rows.
_FINE_COLUMNS = 100_000  # All rows together get this many columns for a chosen range of steps.
_FINEST = 3000


@dataclass(frozen=True)
class Tree:
    run: RunRecord
    row: int
    parts: Sequence[tuple[int, RunLayer]]  # The layers to list, each with its place in the run.
    roles: Mapping[str, str]
    has_tools: bool  # It then has a filter and a range of steps, and counts each layer's weights.
    shut: Container[str] = ()  # These layers cannot be opened on this page.

    def html(self) -> str:
        return self._level(self.parts, 0, self._unfolded_levels())

    def _path(self, layer: RunLayer) -> list[str]:
        return [name for name in layer.within if name in self.run.blocks]

    def _unfolded_levels(self) -> int:
        paths = [(*self._path(layer), layer.name) for _, layer in self.parts]
        listed: set[tuple[str, ...]] = set()
        for depth in range(max(map(len, paths), default=0)):
            listed |= {path[: depth + 1] for path in paths}
            if len(listed) > _ROWS_AT_FIRST:
                return depth - 1
        return len(listed)

    def _level(self, parts: Sequence[tuple[int, RunLayer]], depth: int, unfolded: int) -> str:
        html = ""
        for names, group in groupby(parts, lambda part: self._path(part[1])[depth : depth + 1]):
            if not names:
                html += "".join(self._layer_row(index, layer) for index, layer in group)
                continue
            html += (
                f'<details class="nv-group"{" open" if depth < unfolded else ""}>'
                f"{self._block_row(self.run.blocks[names[0]])}"
                f"{self._level(list(group), depth + 1, unfolded)}</details>"
            )
        return html

    def _block_row(self, block: RunLayer) -> str:
        name = f'<span title="{escape(block.title)}"><b>{self._short_name(block)}</b></span>'
        name += f"<small>{counted(block.parameters, 'parameter')}</small>"
        detail = f"{escape(block.kind)} {rows.shape_of(block.output)}"
        return rows.row_html(name, detail, self._strip(block), self._placing(block), "summary")

    def _layer_row(self, index: int, layer: RunLayer) -> str:
        title, count = escape(layer.title), counted(layer.parameters, "parameter")
        about = f"{layer.title}: {layer.kind}, with {count}. {self.roles.get(layer.name, '')}"
        name = f'<button title="{escape(about)}"><b>{self._short_name(layer)}</b></button>'
        name += f"<small>{count}</small>" if self.has_tools and layer.parameters else ""
        detail = f"{escape(layer.kind)}{'' if layer.is_opened else ' · box'} "
        detail += rows.shape_of(layer.output)
        detail += " · not in this file" if layer.name in self.shut else ""
        spoken = f"layer {title}" if layer.title.isdigit() else title
        attributes = (
            f'class="nv-layer" data-part="{index}" data-title="{spoken}" '
            f'data-kind="{escape(layer.kind)}" {self._placing(layer)}'
        )
        return rows.row_html(name, detail, self._strip(layer), attributes)

    def _short_name(self, layer: RunLayer) -> str:
        """The block above it shows the rest. A long name breaks after a dot."""
        around = "".join(f"{module_name(name)}." for name in self._path(layer)[-1:])
        return escape(layer.title.removeprefix(around)).replace(".", ".<wbr>")

    def _placing(self, layer: RunLayer) -> str:
        unknown = "" if layer.clock.is_exact else " data-unknown"
        return f'style="--depth:{len(self._path(layer))}"{unknown}'

    def _strip(self, layer: RunLayer) -> str:
        clock, steps = layer.clock, self.run.steps
        if not layer.output.size:
            return rows.on_no_axis("<small>no values</small>")
        values = layer.by_step(self.row).real.astype(np.float32, copy=False)
        if clock.axes.steps is None:
            image = thumbnail.image(thumbnail.shrunk(values.T, thumbnail.COLUMNS), "")
            # A table, such as of positions, may have steps that do not come from the input.
            time = "no time" if values.size in (1, *clock.shape) else "not along the input"
            time = time if clock.is_exact else "steps not known"
            return rows.on_no_axis(f"{image}<small>{counted(values.size, 'value')}, {time}</small>")
        bands = thumbnail.banded(values)
        if clock.homes is None:
            return rows.on_own_axis(
                thumbnail.image(thumbnail.shrunk(bands, thumbnail.COLUMNS), ""), clock
            )
        images = "".join(
            thumbnail.image(thumbnail.along_raw_axis(bands, clock.homes, steps, count), "")
            for count in self.columns()
        )
        doubt = '<div class="nv-legend">place not known</div>'
        return rows.on_input_axis(images, "" if clock.is_exact else doubt)

    def columns(self) -> list[int]:
        """A strip's picture has this many, and so has a finer one for a range of steps."""
        if not self.has_tools or self.run.steps <= thumbnail.COLUMNS:
            return [thumbnail.COLUMNS]
        return [thumbnail.COLUMNS, min(_FINEST, _FINE_COLUMNS // max(1, len(self.parts)))]
