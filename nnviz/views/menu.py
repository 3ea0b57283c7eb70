"""The pages, in the order of the menu. Their names are their addresses, and never change."""

from collections.abc import Callable
from html import escape
from typing import NamedTuple

GROUPS = ("Learn", "Layers", "Memories", "Models")
_FOLDED = "Memories"  # The bar has no room for this group's links, so they drop down.


class Page(NamedTuple):
    title: str
    about: str
    group: str = "Models"
    has_sidebar: bool = True
    presentable: bool = True
    resumes: bool = False  # Opened without keys, it returns to its last link.
    trains: bool = False  # Its module then has a `train(link, memory)`, which a host calls first.
    # A page has the module of its own name in `views.pages`, unless it shares this one with others.
    module: str = ""


PAGES = {
    "home": Page(
        "nnviz",
        "See inside a sequence model.",
        group="",
        has_sidebar=False,
        presentable=False,
    ),
    "lessons": Page(
        "Lessons",
        "Predict, then see: guided lessons of ten minutes each.",
        "Learn",
        has_sidebar=False,
    ),
    "course": Page(
        "Course",
        "For each week of a course: a lesson, a view to project and a worksheet.",
        group="",  # It is for teachers, so Home and Lessons lead to it, and the menu stays short.
        has_sidebar=False,
        presentable=False,
    ),
    "rnn": Page(
        "RNN",
        "The plain cell, which rewrites its whole state at every step.",
        "Layers",
        module="layers",
    ),
    "lstm_cell": Page(
        "LSTMCell",
        "One step: three gates decide what to keep, write and show.",
        "Layers",
        module="layers",
    ),
    "lstm": Page(
        "LSTM",
        "The cell run along a sequence, through layers and directions.",
        "Layers",
        module="layers",
    ),
    "gru": Page(
        "GRU", "Two gates and one state, through layers and directions.", "Layers", module="layers"
    ),
    "conv1d": Page(
        "Conv1d",
        "A small kernel slides along the input. Which samples make an output?",
        "Layers",
        module="layers",
    ),
    "lppool1d": Page(
        "LPPool1d",
        "Each window becomes one number, somewhere from sum to maximum.",
        "Layers",
        module="layers",
    ),
    "stack": Page("Stack", "How far does a stack of convolutions and pools see?", "Layers"),
    "attention": Page(
        "Attention", "Each token looks up the others, and reads those that match.", "Layers"
    ),
    "linear_attention": Page(
        "Linear attention",
        "Attention without its softmax is an RNN with a matrix for a memory.",
        "Memories",
        module="memories",
    ),
    "mamba": Page(
        "Mamba",
        "A state-space layer in which each token sets how fast time passes.",
        "Memories",
        module="memories",
    ),
    "recall": Page(
        "Recall",
        "Which memory is good at what? One of each kind learns the same tasks.",
        "Memories",
        has_sidebar=False,
        trains=True,
    ),
    "gradients": Page(
        "Gradients", "Why gates exist: what is left of a gradient far back in time.", "Learn"
    ),
    "train": Page("Train", "Watch a small network learn a task, or fail to.", "Learn", trains=True),
    "model": Page("Model", "A whole model, from its raw input through its gates to its answer."),
    "language": Page(
        "Language",
        "An LSTM or a Transformer guesses each next character. What do they remember?",
        "Learn",
    ),
    "modules": Page("Modules", "What a module holds, and what a copy of it shares."),
    "inspect": Page(
        "Inspect",
        "Open the layers of your own PyTorch, Keras or ONNX file.",
        presentable=False,
        resumes=True,
    ),
}


def module_of(page: str) -> str:
    return f"nnviz.views.pages.{PAGES[page].module or page}"


def window_title(page: str) -> str:
    return "nnviz" if page == "home" else f"{PAGES[page].title} · nnviz"


def heading_of(page: str) -> str:
    return PAGES[page].about if page == "home" else PAGES[page].title


def page_in(path: str) -> str:
    """The part of an address's path that names the page, in the app or on a site."""
    return path.removesuffix("index.html").strip("/").rpartition("/")[2]


def menu_html(current: str, address_of: Callable[[str], str]) -> str:
    """The menu as a bar of links. Each has its page's name in `data-page`, for a host to follow."""

    def link(name: str, title: str, classes: str = "") -> str:
        here = ' aria-current="page"' if name == current else ""
        about = escape(PAGES[name].about)
        address = f'href="{escape(address_of(name))}" data-page="{name}"'
        return f'<a class="{classes}" {address} title="{about}"{here}>{title}</a>'

    groups = ""
    for group in GROUPS:
        links = "".join(
            link(name, page.title, "nv-start" if name == "lessons" else "")
            for name, page in PAGES.items()
            if page.group == group
        )
        title = f"<small>{group}</small>"
        if group == _FOLDED:
            here = ' class="nv-here"' if PAGES[current].group == group else ""
            links = f'<button aria-expanded="false"{here}>Memories</button><span>{links}</span>'
        groups += f'<div role="group" aria-label="{group}">{title}{links}</div>'
    toggle = '<button aria-expanded="false">Menu</button>'
    return f'{link("home", "nnviz", "nv-logo")}{toggle}<div class="nv-groups">{groups}</div>'
