"""The spoken-digit recogniser, on a sample clip or on the visitor's own voice."""

import base64
import io
import wave
from collections.abc import Mapping
from dataclasses import replace
from functools import cache, partial
from typing import Any

import numpy as np

from nnviz.core.arrays import Array
from nnviz.core.errors import UserError, naming_file
from nnviz.core.module import Module
from nnviz.files import kinds
from nnviz.files.kinds import Purpose
from nnviz.files.signals.reading import signal_from_bytes
from nnviz.learn import digits
from nnviz.models.assembly import assemble
from nnviz.models.experiments.findings import SHARES
from nnviz.models.experiments.timing import Timing
from nnviz.models.frameworks.own import OwnModel
from nnviz.models.mistakes.judging import Mistakes, mistakes_of
from nnviz.models.mistakes.reading import with_targets
from nnviz.models.pictures.mistakes import mistakes_card
from nnviz.models.pictures.overview import Extras
from nnviz.models.told import Told
from nnviz.views.blocks import Panel, Uploader
from nnviz.views.box import Box
from nnviz.views.fields import choice
from nnviz.views.link import Link
from nnviz.views.markdown import plain
from nnviz.views.model.mistakes import clicked_row
from nnviz.views.model.subject import EVERY_EXPERIMENT, Subject
from nnviz.views.uploads import PRIVATE, Upload
from nnviz.views.view import View

ROLES = {
    "filters": "Each filter picks one band of pitch out of the wave. Low bands are at the top.",
    "energy": "With p = 2, the pool turns each band's wave into its strength.",
    "log": "The logarithm brings faint sounds up beside loud ones, as an ear does.",
    "transpose": "It only swaps two axes, since a GRU takes steps before bands.",
    "gru": "It reads the bands step by step, and keeps what it has heard so far.",
    "last_step": "It keeps only the GRU's state at the end of the word.",
    "head": "It turns that state into a score for each digit. A softmax makes those chances.",
}
_OWN = {"microphone": "Your voice", "recording": "Your sound file"}
_MOST_MEGABYTES = 25
_RUN_BYTES = 2_000_000  # The run of one clip holds about this much.


@cache
def _model() -> Module:
    return digits.load_recogniser().eval()


@cache
def _clips() -> dict[str, digits.Clip]:
    return digits.sample_clips() | digits.hard_clips()


@cache
def _titles() -> dict[str, str]:
    takes = {name: f", hard take {clip.take}" for name, clip in digits.hard_clips().items()}
    return {
        name: f"“{clip.label}”, by {clip.speaker.title()}{takes.get(name, '')}"
        for name, clip in _clips().items()
    }


def usual_clip() -> str:
    return next(name for name in _titles() if name.startswith("7_"))


@cache
def sample(name: str) -> Subject:
    heard = _heard(_clips()[name].prepared(), digits.CREDIT)
    unasked = EVERY_EXPERIMENT if name == usual_clip() else heard.unasked
    return replace(heard, run=with_targets(heard.run, [_clips()[name].digit]), unasked=unasked)


def _heard(recording: digits.Recording, credit: str = "") -> Subject:
    live = OwnModel(_model(), [recording.input], {})
    live.title = "Spoken digits"
    run = assemble(live, Told(labels=digits.LABELS), {})
    timing = Timing(digits.SAMPLE_RATE, recording.seconds_before, recording.word_start)
    extras = Extras(ROLES, timing, _as_address(recording.samples))
    middle = (recording.word_start + len(recording.samples)) // 2
    # The shares are quick, since the stretches of added silence need no trial.
    return Subject(run, extras, credit, start=middle, unasked=(SHARES,))


def _as_address(samples: Array) -> str:
    """The very sound that the model gets, at a volume for listening."""
    file = io.BytesIO()
    with wave.open(file, "wb") as sound:
        sound.setparams((1, 2, digits.SAMPLE_RATE, len(samples), "NONE", ""))
        sound.writeframes((samples / np.abs(samples).max() * 24_000).astype("<i2").tobytes())
    return f"data:audio/wav;base64,{base64.b64encode(file.getvalue()).decode()}"


def _read(data: bytes, name: str) -> Upload:
    with naming_file(name):
        kind = kinds.expect(data, Purpose.SOUND)
    if kind is None:
        raise UserError(f"{name} is not {Purpose.SOUND.wanted}. Save it as WAV, or record it here.")
    signal = signal_from_bytes(data, name)
    recording = digits.prepare_recording(signal.values, signal.sample_rate or 0)
    return Upload(name, _heard(recording), _RUN_BYTES, " ".join([*signal.notes, *recording.notes]))


def subject(view: View) -> Subject:
    link, box = view.link, view.sidebar
    own = {slot: title for slot, title in _OWN.items() if slot in view.uploads}
    if link.text("clip") in _OWN.keys() - own.keys():
        link.inform("A link does not carry recordings, so this is a sample. Record yours again.")
        link.put({"clip": None})
    field = choice("clip", "Clip", "Training saw none of these.", own | _titles(), usual_clip())
    link.pin(field)
    name = box.control(field, _hear)
    if box.has_every_control:
        _ways_in(box, view.uploads.get(name))
        view.watch(
            f"**This model hears spoken digits.** {digits.measured_figures().summary}", steady=True
        )
    heard = view.uploads[name].content if name in own else sample(name)
    return replace(heard, mistakes_tab=partial(_mistakes_tab, name))


@cache
def _mistakes() -> Mistakes:
    """Its rows are the clips, in their order."""
    x = np.concatenate([clip.prepared().input for clip in _clips().values()])
    run = assemble(OwnModel(_model(), [x], {}), Told(labels=digits.LABELS), {})
    return mistakes_of(with_targets(run, [clip.digit for clip in _clips().values()]))


def _mistakes_tab(open_clip: str, box: Box) -> None:
    names = list(_clips())

    def hear(link: Link, clicked: Mapping[str, Any]) -> None:
        _hear(link, names[min(clicked_row(clicked), len(names) - 1)])

    row = names.index(open_clip) if open_clip in names else None
    speakers = [f"{clip.speaker.title()}, take {clip.take}" for clip in _clips().values()]
    card = mistakes_card(
        _mistakes(), row, 0, dict(enumerate(speakers)), note="Click one to open it."
    )
    box.add(Panel("mistakes", card, hear))
    tested = digits.measured_figures().test_takes
    box.caption(
        f"Each row is a clip. {len(digits.hard_clips())} of them were picked for being hard, so "
        f"this is no measure of the model: it gets {tested.right} of all {tested.clips} test clips "
        "right."
    )


def _hear(link: Link, name: str) -> None:
    link.put({"clip": name, "t": None})
    link.moves_player = True


def _ways_in(box: Box, heard: Upload | None) -> None:
    def offer(slot: str, label: str, **more: Any) -> None:
        then = partial(_hear, name=slot)
        box.add(
            Uploader(slot, label, _read, then, PRIVATE, app_only=True, is_impersonal=True, **more)
        )

    offer("microphone", "Or say one digit, in English", from_microphone=True)
    offer("recording", "Or give a WAV file, MP3, FLAC or Ogg", most_megabytes=_MOST_MEGABYTES)
    if heard:
        box.caption(plain(heard.note, 2000))
