"""The choice of model and text."""

import math
from collections.abc import Sequence
from functools import lru_cache

from nnviz.core.errors import UserError, naming_file
from nnviz.display.text import visible
from nnviz.files.kinds import Purpose, expect
from nnviz.learn.language.characters import plain_form, tidied
from nnviz.learn.language.guesses import Guesses
from nnviz.learn.language.model import CharacterModel, Guesser, shipped
from nnviz.learn.language.transformer.model import Head, Transformer
from nnviz.learn.language.transformer.model import shipped as shipped_transformer
from nnviz.views import limits
from nnviz.views.blocks import TextBox, Uploader
from nnviz.views.box import Box
from nnviz.views.link import LONGEST_LINK, Link
from nnviz.views.markdown import plain
from nnviz.views.uploads import PRIVATE, Upload
from nnviz.views.view import View

_SLOT = "language_model"
_LARGEST_FILE = 3  # A model of the most units and characters takes half as many megabytes.
_OFFERED_SAMPLES = 4
_MOST_NAMED = 12
_SHIPPED = {"war_and_peace": "LSTM", "transformer": "Transformer"}
_EXAMPLES = (
    'Prince Zorblatik came in and bowed. "Have you met my friend?" she asked. "This is Zorblatik."',
    "Captain Wugfelm quarreled with old Dravoska. Then Wugfelm rode off, and Dravoska went home.",
    "kQzTbwRmXa kQzTbwRmXa",
)


def _read(data: bytes, name: str) -> Upload:
    if len(data) > _LARGEST_FILE * 2**20:
        raise UserError(f"{name} is over {_LARGEST_FILE} MB, and no character model is so large.")
    with naming_file(name):
        expect(data, Purpose.MODULE)
        limits.check_saved_module(data)
        return Upload(name, CharacterModel.from_bytes(data), len(data))


def _switch_model(link: Link, name: str) -> None:
    """Units, forces and heads belong to a model. A text that was typed or picked does not."""
    text, old = link.values.get("text"), link.text("model")
    if text is None and old == "transformer":
        text = _picked(link, _EXAMPLES)
    elif text is None and "sample" in link and old != "upload" and name == "transformer":
        text = _picked(link, shipped().about.samples)
    link.jump({"model": name, "text": text})


def _picked(link: Link, samples: Sequence[str]) -> str:
    return samples[link.within("sample", len(samples))]


def pick_model(view: View, box: Box, upload_box: Box) -> CharacterModel | Transformer:
    upload = view.uploads.get(_SLOT)
    if view.link.text("model") == "upload" and upload is None:
        view.link.inform(
            "A link does not carry uploads, so this is the model that comes with nnviz. Add yours "
            "in the sidebar."
        )
        view.link.put(dict.fromkeys(["model", "unit", "force"]))
    titles = _SHIPPED | ({"upload": upload.name} if upload else {})
    name = box.menu("model", "Model", titles, change=_switch_model)
    if box.has_every_control:
        fold = upload_box.fold("Your own model")
        fold.caption(
            "Train one on any text: `python -m nnviz.learn.language train book.txt my.safetensors`"
        )
        label, then = "The trained file", lambda link: _switch_model(link, "upload")
        fold.add(Uploader(_SLOT, label, _read, then, PRIVATE, _LARGEST_FILE))
    if name == "transformer":
        return shipped_transformer()
    return upload.content if upload and name == "upload" else shipped()


def _checked(text: str) -> str:
    if len(text) > limits.STEPS:
        raise UserError(
            f"The text has {len(text):,} characters, and this page reads up to {limits.STEPS:,}. "
            "Use a shorter piece."
        )
    return text


def pick_text(view: View, box: Box, model: Guesser) -> tuple[str, list[str]]:
    """The text as the model reads it, and a sentence for each way in which that differs."""
    link, samples = view.link, model.about.samples[:_OFFERED_SAMPLES] or _EXAMPLES
    label = "Or take a held-out sample" if model.about.samples else "Or take an example"

    def typed(link: Link, text: str) -> None:
        link.put({"text": _checked(text) or None, "marked": None})

    def sampled(link: Link, index: str) -> None:
        link.put({"sample": index, "text": None, "marked": None})

    titles = {str(index): f"{each[:28]}…" for index, each in enumerate(samples)}
    text_box, menu = box.box(), box.box()
    if link.text("text"):
        text = link.text("text")
        if box.has_every_control:
            menu.button("Back to the samples", lambda link: sampled(link, "0"), removes=True)
    else:
        text = samples[int(menu.menu("sample", label, titles, change=sampled))]
    if box.has_control("text"):
        help = f"Up to {limits.STEPS:,} characters. Click outside the box to have it read."
        text_box.add(TextBox("text", "Type or paste any text", text, typed, help, multiline=True))

    text, known = tidied(_checked(text)), set(model.about.alphabet)
    forms = {each: plain_form(each, known) for each in dict.fromkeys(text)}
    changed = [f"{visible(old)} as {new}" for old, new in forms.items() if old != new]
    unknown = [visible(old) for old, new in forms.items() if old == new and old not in known]
    notes = []
    if changed:
        notes.append(plain(f"The model reads plain forms: {_listed(changed, ', ')}"))
    if unknown:
        notes.append(
            f"**The model never saw** {plain(_listed(unknown, ' '))} (in dashed boxes). For each "
            "it takes a step on an input of zeros, and it can never predict one."
        )
    return _checked("".join(forms[each] for each in text)), notes


def _listed(entries: list[str], between: str) -> str:
    more = f" and {len(entries) - _MOST_NAMED} more" if len(entries) > _MOST_NAMED else ""
    return between.join(entries[:_MOST_NAMED]) + more


def show_notes(view: View, notes: list[str]) -> None:
    if view.link.too_long:
        notes.append(f"This link is over {LONGEST_LINK:,} characters, and may be cut when sent.")
    remarks = view.body.box()
    if notes:
        remarks.caption("  \n".join(notes))


@lru_cache(32)
def compared(text: str, silenced: tuple[Head, ...] = ()) -> str:
    """Markdown with both shipped models' bits, if the text has a character to guess."""
    lstm, transformer = (Guesses(each, text).bits for each in (shipped(), shipped_transformer()))
    if math.isnan(lstm):
        return ""
    words = f"Bits a character on this text: LSTM **{lstm:.2f}**, Transformer **{transformer:.2f}**"
    if silenced:
        bits = Guesses(shipped_transformer().without(silenced), text).bits
        words += f", or **{bits:.2f}** as silenced"
    return f"{words}."
