"""Clips of the Free Spoken Digit Dataset: the few that ship, or a folder of them all."""

import re
import wave
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from nnviz.core.arrays import Array
from nnviz.core.errors import UserError
from nnviz.learn.digits.model import LABELS
from nnviz.learn.digits.recording import SAMPLE_RATE, Recording, prepare_recording

CREDIT = (
    "Clips: Free Spoken Digit Dataset, by Zohar Jackson and contributors "
    "(github.com/Jakobovski/free-spoken-digit-dataset), CC BY-SA 4.0."
)


@dataclass(frozen=True)
class Clip:
    """One WAV file, whose `name` is digit_speaker_take, as in "7_theo_0"."""

    path: Path
    name: str
    digit: int
    speaker: str
    take: int

    @property
    def label(self) -> str:
        return LABELS[self.digit]

    @property
    def is_test(self) -> bool:
        """The dataset sets takes 0 to 4 aside for testing."""
        return self.take < 5

    def samples(self) -> Array:
        """The file's samples at 8 kHz, from -1 to 1."""
        advice = "The dataset's clips are WAV files of one channel, 16 bits and 8 kHz."
        try:
            with wave.open(str(self.path)) as file:
                layout = file.getnchannels(), file.getsampwidth(), file.getframerate()
                data = file.readframes(file.getnframes())
        except (wave.Error, EOFError):
            raise UserError(f"{self.path.name} cannot be read. {advice}") from None
        if layout != (1, 2, SAMPLE_RATE):
            raise UserError(f"{self.path.name} has another format. {advice}")
        return np.frombuffer(data, "<i2", len(data) // 2) / 2**15

    def prepared(self) -> Recording:
        return prepare_recording(self.samples(), SAMPLE_RATE)


def sample_clips() -> dict[str, Clip]:
    """The 30 clips that ship, by name, in order of digit. Training saw none. Show `CREDIT` too."""
    return {clip.name: clip for clip in clips_in(Path(__file__).with_name("samples"))}


def hard_clips() -> dict[str, Clip]:
    """Five more clips that training never saw, chosen for the trouble that they give the model.

    With "6_yweweler_0" of the samples, they are its six worst among the 300 test takes.

    >>> hard_clips()["4_nicolas_1"].label
    'four'
    """
    return {clip.name: clip for clip in clips_in(Path(__file__).with_name("samples") / "hard")}


def clips_in(folder: Path) -> list[Clip]:
    clips = []
    for path in sorted(folder.glob("*.wav")):
        parts = re.fullmatch(r"(\d)_([^_]+)_(\d+)", path.stem)
        if not parts:
            raise UserError(f"{path.name} is not named digit_speaker_take.wav. Rename or move it.")
        clips.append(Clip(path, path.stem, int(parts[1]), parts[2], int(parts[3])))
    if not clips:
        raise UserError(f"There is no WAV file in {folder}. Give the dataset's recordings folder.")
    return clips
