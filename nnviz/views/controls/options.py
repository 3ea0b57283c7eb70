"""A layer's options as keys and controls, straight from their declarations."""

from collections.abc import Collection, Mapping
from contextlib import suppress
from functools import partial
from typing import Any

from nnviz.core.errors import UserError
from nnviz.core.options import Options
from nnviz.views.box import Box
from nnviz.views.fields import Field
from nnviz.views.link import Link

HALF_WIDTH = 124  # Two controls of this many pixels fit side by side in the sidebar.


def option_fields(options: type[Options], required: Mapping[str, Any]) -> dict[str, Field]:
    """`required` gives a value to each option that PyTorch has no default for."""
    defaults = {**required, **options.defaults()}
    return {name: Field(name, spec, defaults[name]) for name, spec in options.specs().items()}


def option_controls(
    box: Box,
    options: type[Options],
    fields: Mapping[str, Field],
    rare: bool,
    hidden: Collection[str] = (),
) -> dict[str, Any]:
    def change(name: str, link: Link, value: Any) -> None:
        # Options that already clash have nothing to say on what should give way.
        with suppress(UserError):
            present = options(**{key: link.get(field) for key, field in fields.items()})
            others, why = present.fitted_to(name, value)
            if others and box.has_every_control:
                link.put(others)
                link.offer_undo(why)
        link.put({name: value})

    width = "stretch" if rare else HALF_WIDTH
    return {
        name: box.link.get(field)
        if name in hidden
        else box.control(field, partial(change, name), width=width)
        for name, field in fields.items()
        if field.spec.rare == rare
    }
