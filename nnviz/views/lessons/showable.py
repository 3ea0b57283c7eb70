"""The pages that a lesson can show, and what it may set on each."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

from nnviz.learn.bugs import Design
from nnviz.learn.lessons.lesson import PageState, listed
from nnviz.views.controls.signal import INPUT_KEYS
from nnviz.views.layer.catalog import LAYER_PAGES
from nnviz.views.link import BROWSING_KEYS
from nnviz.views.pages import attention, layers, memories

_INPUT_CONTROLS = ("values", "text", "length", "start", "every", "scale")

_DEFAULT_PANELS = ["diagram", "equations"]


@dataclass(frozen=True)
class LessonPage:
    """Menus that replace the whole view, such as `weights`, are keys but not controls."""

    panels: tuple[str, ...]
    controls: tuple[str, ...]
    other_keys: tuple[str, ...]

    @property
    def keys(self) -> list[str]:
        return list(dict.fromkeys([*self.controls, *self.other_keys, *BROWSING_KEYS]))


def _layer_page(name: str) -> LessonPage:
    page = LAYER_PAGES[name]
    controls = [*page.layer.options_type.specs(), "batch", *_INPUT_CONTROLS]
    panels = ["diagram", "equations", "timeline", "shapes", "weights", "mixing", "whatif", "code"]
    keys = [*INPUT_KEYS, "weights", "edit", "force"]
    if page.layer.has_weights:
        controls.append("seed")
    if "dropout" in controls:
        controls.append("mode")
    if page.layer.traits().takes_lengths:
        controls.append("lengths")
    if page.layer.traits().has_places:
        panels.append("grid")
    if name in layers.COMPARISONS:
        keys += ["compare", "tabs_for"]
    if page.relatives:
        keys.append("cell")
    return LessonPage(tuple(panels), tuple(controls), tuple(keys))


def _with_questions(name: str, *controls: str) -> LessonPage:
    usual = _layer_page(name)
    return replace(
        usual,
        panels=(*(panel for panel in usual.panels if panel != "grid"), "answer"),
        controls=(*usual.controls, *controls),
        other_keys=(*usual.other_keys, "question"),
    )


SHOWABLE = {name: _layer_page(name) for name in LAYER_PAGES} | {
    "attention": _with_questions("attention", *(each.key for each in attention.FIELDS)),
    **{name: _with_questions(name) for name in memories.QUESTIONS},
    "stack": LessonPage(
        ("diagram", "equations", "values", "mixing", "code"),
        ("layers", "compare", *_INPUT_CONTROLS),
        (*INPUT_KEYS, "preset"),
    ),
    "gradients": LessonPage(
        ("diagram", "equations", "timeline", "values", "influence"),
        ("weight_scale", "keep_bias", "cell", "seed", "bidirectional", *_INPUT_CONTROLS),
        INPUT_KEYS,
    ),
    "model": LessonPage(
        (
            *("map", "prediction", "text", "diagram", "equations", "timeline", "why", "whatif"),
            *("heads", "unaided", "feeding", "mixing", "code", "check"),
        ),
        ("clip", "mean", "scale", "raw", "text", "updates", "slip", *Design._fields),
        ("model", "force", "silence"),
    ),
    "language": LessonPage(
        ("text", "diagram", "equations", "find", "continue", "whatif"),
        ("text", "unit", "colour", "temperature", "seed", "write", "force"),
        ("sample",),
    ),
    "recall": LessonPage(
        ("answer", "timeline", "equations", "text", "diagram", "values"),
        ("task", "kind", "example_size"),
        ("example",),
    ),
    "modules": LessonPage(
        ("diagram", "equations"),
        ("weight", "reset", "seed"),
        ("module",),
    ),
}


def panels_of(state: PageState) -> list[str]:
    return listed(state.panels) or _DEFAULT_PANELS


def keys_of(state: PageState) -> Mapping[str, str]:
    """Without the keys of presenter mode or a frame, which a copied link may bring along."""
    left_out = "present", "panels", "embed"
    return {key: value for key, value in state.values.items() if key not in left_out}
