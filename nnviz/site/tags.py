"""Writing one HTML element."""

from html import escape
from typing import Any


def tag(element: str, classes: str = "", /, *inner: str, **attributes: Any) -> str:
    """`inner` is HTML, and attributes are text. None and False leave an attribute out."""
    written = f' class="{classes}"' if classes else ""
    for name, value in attributes.items():
        if value is not None and value is not False:
            text = "" if value is True else escape(str(value))
            written += f' {name.strip("_").replace("_", "-")}="{text}"'
    opening = f"<{element}{written}>"
    return opening if element == "input" else f"{opening}{''.join(inner)}</{element}>"


def sized(width: int | str | None) -> dict[str, Any]:
    """The attributes that give a block its width."""
    if isinstance(width, int):
        return {"style": f"width:{width}px;flex:none"}
    return {"data_stretch": width == "stretch"}
