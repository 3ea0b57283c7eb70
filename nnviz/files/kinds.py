"""Telling what a file is from its content, so that one in the wrong place gets fitting advice."""

import re
from enum import Enum
from typing import NamedTuple

from nnviz.core.errors import UserError
from nnviz.files import archive
from nnviz.files.source import Source

_HEAD_BYTES = 2**16


class Purpose(Enum):
    """What a file is given as: the words for that, and where such a file goes."""

    CHECKPOINT = "a checkpoint", "Give it to Inspect as the checkpoint, or to nnviz.read_checkpoint"
    TABLE = "a table of numbers", "Give it to Inspect as the data, or to nnviz.read_signal"
    SOUND = "a WAV, MP3, FLAC or Ogg recording", ""
    MODULE = "a module that nnviz saved", ""
    RUN = "a saved run", "Give it to Inspect as the checkpoint, or to nnviz.load"
    LESSON = "a lesson file", "Load it on the Lessons page"

    def __init__(self, wanted: str, where: str) -> None:
        self.wanted, self.where = wanted, where


class FileKind(NamedTuple):
    name: str  # It completes "This is".
    uses: tuple[Purpose, ...] = ()  # These can read it. The first is where it belongs.
    # What to do with it, for the uses that it comes near to. Under None is advice for any use.
    fixes: dict[Purpose | None, str] = {}


def _unread_table(name: str, fix: str = "Save its numbers as CSV.") -> FileKind:
    return FileKind(name, fixes={Purpose.TABLE: fix})


def _unread_model(name: str) -> FileKind:
    return FileKind(
        name, fixes={Purpose.CHECKPOINT: "Save the model that it was made from, or export it."}
    )


def _packed(name: str) -> FileKind:
    return FileKind(name, fixes={None: "Unpack it, and give the file inside."})


_WEIGHTS = (Purpose.CHECKPOINT,)
SOUND = FileKind("a sound recording", (Purpose.TABLE, Purpose.SOUND))
NPY = FileKind("a single .npy array", (Purpose.TABLE,))
PARQUET = FileKind("a Parquet table", (Purpose.TABLE,))
WORKBOOK = FileKind("an .xlsx workbook", (Purpose.TABLE,))
GZIP = _packed("a gzip file")._replace(uses=(Purpose.TABLE,))
ZIP = _packed("a zip archive")._replace(uses=(Purpose.TABLE,))
ONE_ARRAY = FileKind("an .npz archive of one array", (Purpose.TABLE, Purpose.CHECKPOINT))
TEXT = FileKind(
    "text",
    (Purpose.TABLE, Purpose.LESSON),
    {None: "If it is a table, give it to Inspect as the data, or to nnviz.read_signal."},
)
_PYTORCH = FileKind("a PyTorch checkpoint", _WEIGHTS)

# The first pattern that matches a file's start counts.
_BY_START = {
    # A safetensors file starts with a length, which may look like any other signature.
    rb'.{4}\0{4}\{.*"nnviz_run': FileKind("a run that nnviz saved", (Purpose.RUN,)),
    rb'.{4}\0{4}\{.*"nnviz_(format|module)"': FileKind(
        "a module that nnviz saved", (Purpose.CHECKPOINT, Purpose.MODULE)
    ),
    # Its header may go on past the bytes that are looked at, and then say that nnviz saved it.
    rb".{4}\0{4}\{": FileKind("a safetensors checkpoint", (Purpose.CHECKPOINT, Purpose.MODULE)),
    rb"\x80.{0,20}l\xfc\x9cF\xf9 j\xa8P\x19": _PYTORCH,
    rb"\x08[\x01-\x20][\x12\x1a\x22\x28\x32\x3a]": FileKind("an ONNX model", _WEIGHTS),
    rb"\x89HDF\r\n": FileKind(
        "an HDF5 file, as Keras saves them",
        _WEIGHTS,
        {Purpose.TABLE: "If it holds a signal, save that as CSV, or with np.save."},
    ),
    rb"GGUF[\x01-\x09]\0": _unread_model("a GGUF model"),
    rb".\0\0\0TFL3": _unread_model("a TensorFlow Lite model"),
    rb"\x80[\x02-\x05][\x95c}\](]": FileKind(
        "a plain pickle, which could run code, or a truncated checkpoint",
        fixes={
            Purpose.CHECKPOINT: "Save the weights with torch.save(model.state_dict(), path).",
            Purpose.TABLE: "Save its numbers as CSV, or with np.save.",
        },
    ),
    rb"\x93NUMPY": NPY,
    rb"PAR1\x15": PARQUET,
    rb"\xd0\xcf\x11\xe0": _unread_table(
        "an old .xls workbook or .doc document, or has a password", "Save it as .xlsx or CSV."
    ),
    rb"MATLAB \d\.\d MAT": _unread_table("a MATLAB file"),
    rb"CDF[\x01\x02\x05]": _unread_table("a netCDF file"),
    rb"0 {7}.{160}\d\d\.\d\d\.\d{4}\.": _unread_table("an EDF recording"),
    rb"SQLite format 3\0": _unread_table("an SQLite database"),
    rb"ARROW1\0|FEA1\0": _unread_table("a Feather table", "Save it as Parquet or CSV."),
    rb"(RIF[FX]|RF64).{4}WAVE|riff\x2e\x91|FORM.{4}AIF[FC]|fLaC[\0\x80]|OggS\0": SOUND,
    rb"caff\0|\.snd\0|NIST_1A\n|ID3[\x02-\x04]|\xff[\xe2\xe3\xf2\xf3\xfa\xfb][\x10-\xef]": SOUND,
    rb"\x89PNG|\xff\xd8\xff|GIF8[79]a|RIFF.{4}WEBP|II\*\0|MM\0\*|\0\0..ftyp(hei|avif|mif)": (
        FileKind("a picture")
    ),
    rb"\0\0..ftyp|\x1aE\xdf\xa3|\xff[\xf1\xf9]|#!AMR|0&\xb2u|RIFF.{4}AVI ": FileKind(
        "a video, or sound in a format that nnviz cannot decode, such as .m4a",
        fixes=dict.fromkeys([Purpose.SOUND, Purpose.TABLE], "Convert its sound to WAV or MP3."),
    ),
    rb"%PDF-": _unread_table("a PDF document", "Copy its table into a spreadsheet."),
    rb"\{\\rtf": FileKind("rich text", fixes={None: "Save it as plain text."}),
    rb"\x1f\x8b\x08": GZIP,
    rb"BZh\d1AY|\xfd7zXZ|\(\xb5/\xfd|7z\xbc\xaf|Rar!\x1a|.{257}ustar *\0": _packed(
        "an archive other than zip or gzip"
    ),
    rb"version https://git-lfs": FileKind(
        "a Git LFS pointer", fixes={None: "Run `git lfs pull` to fetch the real file."}
    ),
    rb"(?i:(\xef\xbb\xbf)?\s*<(!doctype html|html))": FileKind(
        "a web page",
        fixes={None: "If you meant to download a file, use the site's Raw or Download button."},
    ),
    rb"(\xef\xbb\xbf)?\s*<(\?xml|svg)": _unread_table("an XML document"),
    rb"(\xef\xbb\xbf)?\s*nnviz lesson \d": FileKind("a lesson file", (Purpose.LESSON,)),
    rb'\s*\{\s*"cells": \[.*"cell_type"': FileKind("a Jupyter notebook"),
    # In UTF-16 or UTF-32, each Greek, Russian or Arabic letter has a byte like a control code.
    rb"\xff\xfe|\xfe\xff|\0\0\xfe\xff": TEXT,
}
# In a zip archive, the first pattern that matches the name of a member counts.
_BY_MEMBER = {
    r"[^/]*/data\.pkl": _PYTORCH,
    r"model\.weights\.h5": FileKind("a Keras model", _WEIGHTS),
    r".*\.onnx": FileKind("a zipped ONNX model", _WEIGHTS),
    r".*\.npy": FileKind(
        "an .npz archive of arrays",
        _WEIGHTS,
        {Purpose.TABLE: "If it holds a signal, save that array alone, with np.save."},
    ),
    r"xl/workbook\.xml": WORKBOOK,
    r"xl/workbook\.bin": _unread_table("an .xlsb workbook", "Save it as .xlsx or CSV."),
    r"content\.xml": _unread_table("an OpenDocument file", "Save its table as .xlsx or CSV."),
    r"Index/Document\.iwa": _unread_table("a Numbers or Pages file", "Export its table as CSV."),
    r"(word|ppt)/.*\.xml": FileKind(
        "a Word or PowerPoint document",
        fixes={
            Purpose.TABLE: "Copy its table into a spreadsheet.",
            Purpose.LESSON: "Save it as text.",
        },
    ),
}


def kind_of(source: Source) -> FileKind | None:
    """None for bytes that are neither text nor of a known kind."""
    head = source.head(_HEAD_BYTES)
    for pattern, kind in _BY_START.items():
        if re.match(pattern, head, re.DOTALL):
            return kind
    if head.startswith(archive.MAGIC):
        names = list(archive.Archive(source).members)
        if len(names) == 1 and names[0].endswith(".npy"):
            return ONE_ARRAY
        for member, kind in _BY_MEMBER.items():
            if any(re.fullmatch(member, name) for name in names):
                return kind
        return ZIP
    # A logger may pad its text with zeros, and so those say nothing.
    controls = re.findall(rb"[\x01-\x08\x0e-\x19]", head[:4096])
    return None if len(controls) > max(len(head[:4096]) / 25, 4) else TEXT


def expect(source: Source | bytes, use: Purpose) -> FileKind | None:
    """The file's kind. Raises UserError if that is known, and is no good for this use."""
    kind = kind_of(source if isinstance(source, Source) else Source(source))
    if kind and use not in kind.uses:
        raise misplaced(kind, use)
    return kind


def misplaced(kind: FileKind, use: Purpose) -> UserError:
    elsewhere = f"{kind.uses[0].where}." if kind.uses else ""
    advice = kind.fixes.get(None) or f"{elsewhere} {kind.fixes.get(use, '')}".strip()
    return UserError(f"This is {kind.name}, not {use.wanted}. {advice or 'Choose another file.'}")
