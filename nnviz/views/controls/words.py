"""Typed words as the input of a layer's page."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from nnviz.core.errors import UserError
from nnviz.core.listing import long_list
from nnviz.learn.prepare import Prepared
from nnviz.learn.words import channel_of, one_hot, random_vectors, tokens_in, words_in
from nnviz.views import limits
from nnviz.views.box import Box
from nnviz.views.controls.signal import Chosen, ExtraInput
from nnviz.views.view import View

_USUAL_WIDTH = 8
_HELP = "Each word is a token. To put several words in one token, put commas between the tokens."
# It takes the name of the weights and the tokens, and gives the words that get a channel each.
# With None, the tokens get random vectors.
Vocabulary = Callable[[str, Sequence[str]], Sequence[str] | None]


@dataclass(frozen=True)
class _Words(Chosen):
    """The vectors are made late, since their width and their kind follow the layer."""

    channels_now: Callable[[], Sequence[str] | None] = lambda: None

    def prepared(self, channels: int, batch: int = 1) -> Prepared:
        tokens, known = list(self.labels or ()), self.channels_now()
        limits.check_input(len(tokens), batch, channels)
        names = [f"x{channel}" for channel in range(channels)]
        if known is None:
            vectors = random_vectors(tokens, channels)
            notes = ["Each different token stands for fixed random numbers, as in a new Embedding."]
        else:
            known = known[:channels]
            names[: len(known)] = known
            vectors = one_hot(tokens, known, channels)
            notes = ["Each word has its own input channel, which is 1 where a token has that word."]
            words = [word for word in words_in(tokens) if word != "is"]  # It only helps the reader.
            if unknown := [word for word in words if not channel_of(word, known)]:
                self.left_out[:] = [
                    f"These weights have no channel for {long_list(unknown)}, which count for "
                    f"nothing. They know {', '.join(known)}."
                ]
        notes += ["Every batch row has the same tokens."] if batch > 1 else []
        samples = np.arange(len(tokens))[:, None].repeat(batch, axis=1)
        return Prepared(vectors[samples], names, notes, samples)


def words_source(usual_text: str, vocabulary: Vocabulary) -> ExtraInput:
    def pick(view: View, box: Box, usual: Mapping[str, Any], longest: int) -> Chosen:
        link = view.link
        link.suggest({"text": usual.get("text", usual_text)})
        text = box.text_box("text", "Tokens", _HELP)
        view.note_by_hand({"text": text}, {"text": usual_text, **usual})
        limits.check_typed(text)
        if not (tokens := tokens_in(text)):
            raise UserError("There is no token. Type a few words under Tokens.")
        if len(tokens) > longest:
            raise UserError(
                f"That is {len(tokens):,} tokens, and this page takes {longest}. Shorten the text, "
                "or use the nnviz library, which has no such limit."
            )
        blank, stretch = np.zeros((len(tokens), _USUAL_WIDTH)), {"start": 0, "length": len(tokens)}
        return _Words(
            blank,
            [],
            stretch,
            labels=tokens,
            channels_now=lambda: vocabulary(link.text("weights"), tokens),
        )

    return ExtraInput("Type words…", pick)
