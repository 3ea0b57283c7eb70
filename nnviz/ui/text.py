"""Keeping other people's words out of Markdown's hands."""

import re

_MARKUP = re.compile(r"[\\`*\[\]<>$~#|!&{}]|(?<![^\W_])_|_(?![^\W_])|^[-+=]|(?<=\d)[.)](?= )")
# Streamlit also makes links and emoji out of plain text, which no backslash prevents.
_AUTOMATIC = re.compile(r":(?=\S)|@|www(?=\.)", re.IGNORECASE)


def plain(text: str, longest: int = 700) -> str:
    """`text` as Markdown that shows exactly those characters."""
    text = " ".join(text[:longest].split()) + "…" * (len(text) > longest)
    return _AUTOMATIC.sub("\\g<0>\u2060", _MARKUP.sub(r"\\\g<0>", text))
