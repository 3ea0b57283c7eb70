"""The one error that means that the person, and not nnviz, made a mistake."""

import os
from collections.abc import Iterator
from contextlib import contextmanager

from nnviz.core.listing import listed


class UserError(ValueError):
    """A bad option, input, link or file. Its message names the cause and the fix.

    The app shows this message as it is. It logs any other error, and shows it as its own fault.

    >>> try:
    ...     Linear(0, 2)
    ... except UserError as error:
    ...     print(error)
    in_features must be a whole number of at least 1, not 0.
    """


class FolderError(UserError, IsADirectoryError):
    """It is an OSError too, as the error for any other path that cannot be opened is."""


@contextmanager
def naming_file(name: object) -> Iterator[None]:
    """A UserError that is raised meanwhile starts with the name of the file that it is about."""
    try:
        yield
    except UserError as error:
        raise UserError(f"{name}: {error}") from None


def refuse_folder(path: str | os.PathLike[str]) -> None:
    """A downloaded model is often a folder. Its weights are then among the largest files."""
    if not os.path.isdir(path):
        return
    with os.scandir(path) as entries:
        sizes = {each.name: each.stat().st_size for each in entries if each.is_file()}
    names = sorted(sizes, key=lambda name: (-sizes[name], name))
    has = f"Its files, the largest first, are {listed(names, 5)}." if names else "It has no files."
    raise FolderError(f"{os.fspath(path)!r} is a folder. Give the path of one file. {has}")
