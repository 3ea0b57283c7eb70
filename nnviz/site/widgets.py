"""The blocks that someone can use, as HTML, and what the values that come back mean.

static/widgets.js sends a value to the block that its nearest `data-block` names.
"""

import math
from collections.abc import Collection, Mapping
from html import escape
from typing import Any
from urllib.parse import urlencode

from nnviz.site.markdown import inline
from nnviz.site.tags import sized, tag
from nnviz.views.blocks import Button, Choices, Control, Download, Span, TextBox, Uploader, name_of
from nnviz.views.fields import spelled


def value_for(block: Any, sent: Any) -> Any:
    """What the block's `change` is given. A value that does not fit raises a UserError."""
    match block:
        case Control():
            return block.field.parse(spelled(sent))
        case Span():
            return tuple(sorted(map(int, sent)))
        case Choices():
            return [word for word in dict.fromkeys([*block.value, *sent]) if word in sent]
    return sent


def _help(words: str) -> str:
    if not words:
        return ""
    tip = tag("span", "tip", inline(words), role="tooltip")
    return tag("span", "help", "?", tip, tabindex=0, role="note", aria_label=words)


def _labelled(block: Any, label: str, help: str, inner: str, **attributes: Any) -> str:
    name = name_of(block)
    words = tag("label", "", inline(label), id=f"{name}-label", for_=name)
    head = tag("div", "label", words, _help(help))
    return tag("div", "widget", head, inner, data_block=name, **attributes)


def _options(titles: Mapping[str, str], chosen: str) -> str:
    return "".join(
        tag("option", "", escape(title), value=word, selected=word == chosen)
        for word, title in titles.items()
    )


def _pills(
    block: Any, kind: str, titles: Mapping[str, str], chosen: Collection[str], disabled: bool
) -> str:
    name = name_of(block)
    common = {"type": kind, "name": name, "disabled": disabled}
    pills = [
        tag("label", "", tag("input", value=word, checked=word in chosen, **common), escape(title))
        for word, title in titles.items()
    ]
    return tag("div", "pills", *pills, role="group", aria_labelledby=f"{name}-label")


def _slider(value: float, low: float, high: float, step: float, pattern: str, **more: Any) -> str:
    slider = tag("input", type="range", min=low, max=high, step=step, value=value, **more)
    return tag("div", "slider", slider, tag("output", "", escape(pattern % value)))


def _number(block: Control, **common: Any) -> str:
    spec, value = block.field.spec, block.value
    step = block.step or (1 if spec.type is int else 0.01)
    lowest = spec.minimum if math.isfinite(spec.minimum) else None
    shown = f"{value:g}" if isinstance(value, float) else value
    box = tag("input", type="number", value=shown, min=lowest, step="any", **common)
    at_lowest = value is not None and value <= spec.minimum
    buttons = [
        tag("button", "", sign, data_add=by, aria_label=label, tabindex=-1, disabled=disabled)
        for sign, by, label, disabled in (
            ("−", -step, "Less", block.disabled or at_lowest),
            ("+", step, "More", block.disabled),
        )
    ]
    return tag("div", "field", box, *buttons)


def control(block: Control) -> str:
    field, spec, name = block.field, block.field.spec, name_of(block)
    label, shown = field.label or field.key, spelled(block.value)
    titles = {word: field.titles.get(word, word) for word in spec.words}
    common: dict[str, Any] = {"id": name, "disabled": block.disabled}
    if spec.offers:
        offers = _options({word: word for word in (*spec.offers, shown)}, shown)
        menu = tag("select", "", offers, aria_label="Usual values", disabled=block.disabled)
        inner = tag("div", "field", tag("input", type="text", value=shown, **common), menu)
    elif spec.type is bool:
        box = tag("input", type="checkbox", checked=bool(block.value), **common)
        words = tag("label", "", box, inline(label))
        return tag("div", "tick", words, _help(spec.help), data_block=name)
    elif block.as_buttons:
        inner = _pills(block, "radio", titles, [shown], block.disabled)
    elif spec.type is str:
        inner = tag("select", "field", _options(titles, shown), **common)
    elif spec.notch is not None:
        high = spec.maximum if spec.app_limit is None else spec.app_limit
        pattern = block.number_format or "%g"
        inner = _slider(block.value, spec.minimum, high, spec.notch, pattern, **common)
    else:
        inner = _number(block, **common)
    look = sized(block.width or (None if block.as_buttons else "stretch"))
    return _labelled(block, label, spec.help, inner, data_bare=not block.shows_label, **look)


def text_box(block: TextBox, text: str) -> str:
    common = {"id": name_of(block), "placeholder": block.placeholder, "spellcheck": "false"}
    if block.multiline:
        # HTML drops a text area's first line break.
        inner = tag("textarea", "field", "\n", escape(text), rows=4, **common)
    else:
        inner = tag("input", "field", type="text", value=text, **common)
    return _labelled(block, block.label, block.help, inner, data_stretch=True)


def choices(block: Choices) -> str:
    pills = _pills(block, "checkbox", block.titles, block.value, disabled=False)
    return _labelled(block, block.label, block.help, pills, data_many=True)


def span(block: Span) -> str:
    ends = [
        _slider(value, 0, block.count - 1, 1, f"{word} %d", aria_label=f"{block.label}: {word}")
        for word, value in zip(("from", "to"), block.value, strict=True)
    ]
    return _labelled(block, block.label, "", "".join(ends), data_many=True, data_stretch=True)


def pressable(block: Button | Download, **attributes: Any) -> str:
    name = name_of(block)
    common = {"id": name, "data_block": name, "disabled": block.disabled}
    classes, title = f"button {block.look}", block.help or None
    return tag("button", classes, inline(block.label), title=title, **common, **attributes)


def button(block: Button) -> str:
    preview = block.preview and urlencode(block.preview)
    return pressable(block, data_preview=preview, **sized(block.width))


def undo(possible: bool) -> str:
    return tag("button", "button", "Undo", data_undo=True, disabled=not possible)


def uploader(block: Uploader) -> str:
    if block.app_only:
        words = "This works in the nnviz app, but not on this site."
        return _labelled(block, block.label, "", tag("p", "caption", words), data_stretch=True)
    picker = tag("input", "field", id=name_of(block), type="file")
    return _labelled(block, block.label, block.help, picker, data_stretch=True)
