"""What the people in a class do: change options, train a network, upload a table."""

import asyncio
import io
import random
import time
from collections.abc import AsyncIterator, Sequence
from dataclasses import dataclass, field
from functools import cache

import numpy as np
from streamlit.proto.Alert_pb2 import Alert

from benchmarks.visitor import BadPage, Visitor, visiting

PAUSE = 2.0  # This many seconds pass from one change to the next.
OVERTIME = 5.0  # A visitor who has fallen behind has this many seconds to catch up.
UPLOAD_SIZES = (50_000, 1_000_000, 5 * 2**20)  # This is in bytes.

_ECG = {"signal": "ecg", "length": 100}
_RANDOM = _ECG | {"weights": "random"}
_RECURRENT = _RANDOM | {"hidden_size": 4}, "hidden_size"
_NOISE = _RANDOM | {"signal": "noise"}  # It has as many features as the layer asks for.
# Each page has a link, and an option that is changed there.
VIEWS = {
    "lstm": _RECURRENT,
    "gru": _RECURRENT,
    "lstm_cell": _RECURRENT,
    "conv1d": (_RANDOM | {"out_channels": 2, "kernel_size": 4}, "kernel_size"),
    "rnn": _RECURRENT,
    "lppool1d": (_ECG | {"norm_type": 2, "kernel_size": 4}, "kernel_size"),
    "attention": (_NOISE | {"embed_dim": 4}, "embed_dim"),
    "linear_attention": (_NOISE | {"embed_dim": 4}, "embed_dim"),
    "mamba": (_NOISE | {"d_model": 4}, "d_model"),
    "recall": ({"task": "pairs", "example_size": 4}, "example_size"),
    "model": ({"model": "digits", "mean": 4}, "mean"),  # Each change captures the model again.
}
CLASSIC_PAGES = ("lstm", "gru", "lstm_cell", "conv1d", "rnn", "lppool1d")
WITHOUT_A_PLAYER, WITHOUT_A_TIMELINE = ("recall",), ("recall", "model")


@dataclass
class Lesson:
    """A stretch of time on a server or its replicas, and what was measured in it."""

    addresses: list[str]
    pages: Sequence[str] = CLASSIC_PAGES  # The students spread over these.
    # Visitors wait for it before they begin.
    bell: asyncio.Event = field(default_factory=asyncio.Event)
    end: float = np.inf  # It is a reading of time.monotonic.
    # Each change of an option took this many seconds.
    waits: list[float] = field(default_factory=list)
    upload_waits: list[float] = field(default_factory=list)
    slices: int = 0  # This counts the slices of training.
    visits: int = 0

    def begin(self, seconds: float) -> None:
        self.end = time.monotonic() + seconds
        self.bell.set()


async def _beats(first: float, end: float) -> AsyncIterator[float]:
    """Yields at each change's time how late it is, so a slow server cannot slow the class down."""
    for due in np.arange(first, end, PAUSE):
        await asyncio.sleep(due - time.monotonic())
        yield max(0, time.monotonic() - due)
        if time.monotonic() > end + OVERTIME:
            return


async def _change_options(
    visitor: Visitor, page: str, lesson: Lesson, end: float, seed: int
) -> None:
    dice, option = random.Random(seed), VIEWS[page][1]
    picture = all_drawn if page in WITHOUT_A_TIMELINE else player_data
    async for late in _beats(time.monotonic() + dice.uniform(0, PAUSE), end):
        before = picture(visitor)
        value = dice.choice([each for each in range(2, 9) if each != float(visitor.link[option])])
        lesson.waits.append(late + await visitor.set_number(option, value))
        if picture(visitor) == before:
            raise BadPage(f"{option}={value} left the picture as it was.")


def all_drawn(visitor: Visitor) -> list[str | bytes]:
    pictures = ("nnviz_chart", "nnviz_panel")
    return [
        e.json or e.bytes for e in visitor.all("bidi_component") if e.component_name in pictures
    ]


def player_data(visitor: Visitor) -> str | bytes:
    """The scene that the player got. A page without it, or without its timeline, is no answer."""
    components = {
        each.component_name: each.json or each.bytes for each in visitor.all("bidi_component")
    }
    if not {"nnviz_player", "nnviz_chart"} <= components.keys():
        raise BadPage(f"The player or the timeline is missing at {visitor.state.query_string}.")
    return components["nnviz_player"]


async def student(lesson: Lesson, seed: int, stay: float = np.inf, upload: int = 0) -> None:
    """One visit to a page; with `upload`, on the visitor's own table of that size."""
    turn, place = divmod(seed, len(lesson.pages))
    page = lesson.pages[place]
    async with visiting(lesson.addresses[turn % len(lesson.addresses)]) as visitor:
        await visitor.open(page, VIEWS[page][0] | ({"signal": "upload"} if upload else {}))
        lesson.visits += 1
        await lesson.bell.wait()
        name = f"table{seed}x.csv"
        if upload:
            lesson.upload_waits.append(await visitor.upload(name, table_of(upload)))
        await _change_options(visitor, page, lesson, min(lesson.end, time.monotonic() + stay), seed)
        if upload and not any(f"table{seed}x" in each.body for each in visitor.all("markdown")):
            raise BadPage(f"The page does not show {name}: {visitor.alerts(Alert.WARNING)}")


async def trainer(lesson: Lesson) -> None:
    """Presses Play on the Train page, and starts a new run whenever one ends."""
    async with visiting(lesson.addresses[0]) as visitor:
        await visitor.open("train", {"cell": "lstm"})
        lesson.visits += 1
        await lesson.bell.wait()
        while time.monotonic() < lesson.end:
            if visitor.timer:
                await visitor.tick()
                lesson.slices += 1
                continue
            await visitor.set_number("seed", int(visitor.link["seed"]) + 1)
            await visitor.click("Play")
            if not visitor.timer:
                raise BadPage("Play did not start the training.")


@cache
def table_of(size: int) -> bytes:
    """A CSV file of three columns, of at most `size` bytes."""
    file, values = io.BytesIO(), np.random.default_rng(size).normal(size=(size // 20, 3))
    np.savetxt(file, values, "%.5f", ",", header="x,y,z", comments="")
    return file.getvalue()[:size].rpartition(b"\n")[0]
