"""A lesson's words as Markdown: `code` and **bold** work, and everything else is only text."""

import re

from nnviz.ui.text import plain

_CODE = re.compile(r"`([^`]+)`")
_BOLD = re.compile(r"\*\*(\S(?:.*?\S)??)\*\*")
_LONGEST = 5000  # more than a line's words and the numbers quoted in it


def _text(piece: str) -> str:
    before, after = " " * piece.startswith(" "), " " * piece.endswith(" ")
    return before + plain(piece, _LONGEST) + after if piece.strip() else piece


def prose(text: str) -> str:
    # `split` puts what the pattern caught at the odd places.
    written = ""
    for index, piece in enumerate(_CODE.split(" ".join(text.split()))):
        if index % 2:
            # Backticks that touch would pair up differently; the joiner keeps them apart.
            written += "\u2060" * written.endswith("`") + f"`{piece}`"
            continue
        for place, words in enumerate(_BOLD.split(piece)):
            written += f"**{_text(words)}**" if place % 2 else _text(words)
    return written
