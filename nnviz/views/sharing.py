"""What "Copy link" shows: the link as text, as a QR code for the room, and as a frame."""

from collections.abc import Sequence
from html import escape
from urllib.parse import parse_qsl, urlencode, urlsplit

from nnviz.views.blocks import Code
from nnviz.views.box import Box
from nnviz.views.link import LONGEST_LINK, Link
from nnviz.views.menu import PAGES, page_in

TITLE = "Link to this view"


def points_at_this_machine(url: str) -> bool:
    host = urlsplit(url).hostname or ""
    return host in ("::1", "0.0.0.0") or host.startswith("127.") or host.endswith("localhost")


def _without(url: str, *keys: str, then: Sequence[tuple[str, str]] = ()) -> str:
    parts = urlsplit(url)
    kept = [each for each in parse_qsl(parts.query, keep_blank_values=True) if each[0] not in keys]
    return parts._replace(query=urlencode([*kept, *then])).geturl()


def for_the_room(url: str) -> str:
    """A phone needs the controls that presenter mode hides."""
    is_presented = "present" in dict(parse_qsl(urlsplit(url).query))
    return _without(url, "present", "panels") if is_presented else url


def embed_snippet(url: str) -> str:
    source = _without(url, "present", "embed", then=[("embed", "1")])
    # A screen reader tells the frames of a course page apart by their titles.
    page = PAGES.get(page_in(urlsplit(url).path))
    title = f"{page.title} in nnviz" if page else "nnviz"
    size = 'width="100%" height="720" style="border:0"'
    return f'<iframe src="{escape(source)}" title="{title}" {size}></iframe>'


def words(url: str, copied: bool, for_a_class: str) -> Box:
    """`for_a_class` says how this host can be reached from other computers."""
    box, stepped = Box(Link()), "t" in dict(parse_qsl(urlsplit(url).query))
    opens = "this view, at this step and unit" if stepped else "this page"
    box.text(f"{'Copied. It' if copied else 'This link'} opens {opens}.")
    box.add(Code(url))
    if for_the_room(url) != url:
        box.caption("The link opens in presenter mode. The QR code opens with all the controls.")
    warnings = []
    if points_at_this_machine(url):
        warnings.append(
            "This link points at localhost, so it opens only on this computer. "
            f"For a class, {for_a_class}"
        )
    if "=upload" in url:
        warnings.append("A link does not carry uploads. Whoever opens it needs the file too.")
    if len(url.encode()) > LONGEST_LINK:
        warnings.append(
            f"At {len(url):,} characters this link is past {LONGEST_LINK:,}, and may be cut short "
            "on its way. Share the saved module from the Download tab instead."
        )
    for warning in warnings:
        box.text(warning, "warning")
    box.text("For the picture alone, paste this in a course page:")
    box.add(Code(embed_snippet(url)))
    box.caption("A static site shows it at once if you list the link for `nnviz site --links`.")
    return box


def qr_code(url: str) -> str:
    """An image as HTML, or nothing for a link that is too long."""
    import segno  # The site would otherwise load it before its first view.

    if len(url.encode()) > LONGEST_LINK:
        return ""
    code = segno.make_qr(for_the_room(url), error="L").svg_data_uri(scale=8, light="#fff")
    return f'<img src="{code}" alt="The link as a QR code" style="width:100%;max-width:70vh">'
