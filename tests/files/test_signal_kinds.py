"""Formats, notes and keywords: whatever is left out or changed is said."""

import gzip
import io
import wave
import zipfile

import numpy as np
import openpyxl
import pandas as pd
import pytest
import soundfile

import nnviz
from nnviz.files import limits
from nnviz.files.signals import delimited
from nnviz.files.signals.reading import signal_from_bytes

nan = np.nan
FRAME = pd.DataFrame({"a": [0.5, nan, 2.0], "b": [1, 2, 4]})


def signal_from_text(text, **keywords):
    return signal_from_bytes(text.encode(), "pasted", **keywords)


def assert_values(signal, values):
    wanted = np.array(values, float).reshape(len(values), -1)
    np.testing.assert_array_equal(signal.values, wanted, strict=True)


@pytest.mark.parametrize(
    ("text", "values", "note"),
    [
        ("day,x\n2024-03-02,1\n2024-03-01,2", [2, 1], "reversed"),
        ("day,x\n02/03/2024,1\n01/03/2024,2\n28/02/2024,3", [3, 2, 1], "reversed"),
        ("day,x\n2024-03-02,1\n2024-03-01,2\n2024-03-05,3", [1, 2, 3], "no clear order"),
        ("year,x\n2001,1\n2000,2", [[2000, 2], [2001, 1]], "reversed"),
        ('x\n"$1,234.50"\n-$2.00\n($3.00)', [1234.5, -2, -3], "$1,234.50"),
        ("x;y\n1,5 €;12%\n2,5 €;-3%", [[1.5, 12], [2.5, -3]], "12%"),
        ("x\n1.2K\n3.4M\n5", [1200, 3.4e6, 5], "1.2K"),
        ("x,y\nERR,ERR\nERR,ERR\nERR,ERR\n1,2", [[nan, nan]] * 3 + [[1, 2]], "ERR"),
        ("x\nOVF\nOVF\n1\n2\n3", [nan, nan, 1, 2, 3], "OVF"),
        ("x,y\n***,1\n2,3", [[nan, 1], [2, 3]], "***"),
        ("x\n1\n-999.0\n2", [1, -999, 2], "missing-value mark if it is one: '-999'"),
        ("x\n1\n999.9\n2", [1, 999.9, 2], "missing-value mark if it is one: '999.9'"),
        ('x,say\n1,"a\n2,b"\n3,c', [1, 3], "takes in the lines after it, in these rows: 2"),
        ("x,y\n1,2\nsecond run\n3,4", [[1, 2], [3, 4]], "left out: 3"),
        ("word,x\nwe,1\nall,2\nmean,7", [1, 2, 7], "kept as data"),
        ("word,x\nwe,1\nall,2\nmean,1.5", [1, 2], "summary"),
        ("day,x\n2024-01-01,1\n2024-01-02,2\nmean,1.5\nstd,0.7", [1, 2], "'std'"),
        ("1,go,2.5;\n1,go,3.5;", [[1, 2.5], [1, 3.5]], "'column 2'"),
        ("'t','v'\n'seconds','mV'\n0,1.5", [[0, 1.5]], "mV"),
        ("x\n1\n\n# pause\n2", [1, 2], "left out: 3, 4"),
        ("t,x\n" + "".join(f"{t},5\n" for t in range(8)), [[t, 5] for t in range(8)], "evenly"),
    ],
)
def test_what_is_changed_is_said(text, values, note):
    signal = signal_from_text(text)
    assert_values(signal, values)
    assert note in " ".join(signal.notes)


@pytest.mark.parametrize(
    ("text", "keywords", "values"),
    [
        ("1,5\n2,25", {"separator": ","}, [[1, 5], [2, 25]]),
        ("1,5\n2,25", {"decimal": ","}, [1.5, 2.25]),
        ("a;b\n1,234;1", {"decimal": "."}, [[1234, 1]]),
        ("10,20.5\n1,2.5", {"header": 0}, [[1, 2.5]]),
        ("0,1\n0.5,0.25", {"header": False}, [[0, 1], [0.5, 0.25]]),
        ("a,b,c\n1,2,3", {"columns": ["c", 0]}, [[3, 1]]),
        ("x\n1\noops\n2", {"missing": "oops"}, [1, nan, 2]),
        ("x\n1\n-200.0", {"missing": -200}, [1, nan]),
        ("x\n1\n-999", {"missing": ""}, [1, -999]),
        ("1,2,3\n4,5,6", {"series_per_row": True}, [[1, 4], [2, 5], [3, 6]]),
        ("1,2,3", {"series_per_row": False}, [[1, 2, 3]]),
        ("x\n1\n2", {"reverse": True}, [2, 1]),
        ("day,x\n2024-03-02,1\n2024-03-01,2", {"reverse": False}, [1, 2]),
    ],
)
def test_keywords_overrule_the_guess(text, keywords, values):
    assert_values(signal_from_text(text, **keywords), values)


def test_notes_become_warnings_and_choices_repeat_the_reading(tmp_path):
    (path := tmp_path / "a.csv").write_text("Run\nday;x\n2024-03-02;1,5\n2024-03-01;-999")
    with pytest.warns(UserWarning, match="title|-999|reversed") as caught:
        signal = nnviz.read_signal(path)
    assert [str(each.message) for each in caught] == signal.notes
    assert (list(signal.times), signal.all_columns) == (["2024-03-01", "2024-03-02"], ["day", "x"])
    assert_values(signal_from_text(path.read_text(), **signal.choices), [-999, 1.5])


def test_names_from_several_rows_and_from_arff():
    text = "Price,Close,Close\nTicker,A,B\nDate,,\n2024-01-01,1,2"
    assert signal_from_text(text).names == ["Close A", "Close B"]
    text = "@relation r\n@attribute 'a b' real\n@attribute c real\n@data\n1,2\n3,?"
    assert signal_from_text(text).names == ["a b", "c"]


def test_labelled_series_in_rows():
    series = np.sin(np.arange(30) / 9 + np.arange(3)[:, None])
    text = pd.DataFrame(series, [1, 2, 1]).to_csv(sep="\t", header=False)
    assert "choose one series per row" in signal_from_text(text).notes[0]
    assert_values(signal_from_text(text, series_per_row=True), series.T)


@pytest.mark.parametrize(
    "data",
    [
        *(FRAME.to_json(orient=way).encode() for way in ["records", "columns", "index"]),
        FRAME.to_json(orient="records", lines=True).encode(),
        FRAME.set_axis([4, 8, 9]).to_parquet(),
        gzip.compress(FRAME.to_csv().encode()),
    ],
    ids=range(6),
)
def test_what_pandas_writes(data):
    signal = signal_from_bytes(data, "table")
    assert_values(signal, FRAME.values)
    assert signal.names == ["a", "b"]


@pytest.mark.parametrize("ending", ["", "\n# done\n"])
def test_a_long_table_is_exact(ending):
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(4000, 2)), columns=["a", "b"])
    frame.index = pd.date_range("2000", periods=4000)
    signal = signal_from_text(frame.to_csv() + ending)
    assert_values(signal, frame.values)
    assert signal.times[1] == "2000-01-02"


def test_what_comes_after_the_first_lines_is_checked_too(monkeypatch):
    monkeypatch.setattr(delimited, "HEAD_LINES", 3)
    text = 'x,y,say\n0.5,1,a\n1.5,2,a\n# a, b, c, d\n2.5,ERR,b\n3.5,4,"c\nd"\n4.5,$5,e\n'
    assert_values(signal_from_text(text), [[0.5, 1], [1.5, 2], [2.5, nan], [3.5, 4], [4.5, 5]])
    with pytest.raises(ValueError, match="Row 8 has 4 cells"):
        signal_from_text(text + "5,5,6,f")


def test_a_long_row_is_seen_where_pandas_starts_a_new_chunk():
    row, before = "0.5," * 39 + "1", 2**14
    with pytest.raises(ValueError, match=f"Row {before + 1} has 41 cells"):
        signal_from_text(f"{row}\n" * before + f"{row},2\n{row}\n")


@pytest.mark.parametrize("width", [1, 2, 3, 4])
def test_stereo_wav_at_each_depth(width):
    half = 2 ** (8 * width - 2)
    samples = [n.to_bytes(width, "little", signed=True) for n in (half, -2 * half)]
    with wave.open(file := io.BytesIO(), "wb") as sound:
        sound.setparams((2, width, 8000, 0, "NONE", ""))
        sound.writeframes(bytes([192, 0]) if width == 1 else b"".join(samples))
    signal = signal_from_bytes(file.getvalue(), "sound")
    assert_values(signal, [[0.5, -1]])
    assert signal.sample_rate == 8000


def test_float_wav():
    soundfile.write(file := io.BytesIO(), [0.25, -1.5], 100, "FLOAT", format="WAV")
    assert_values(signal_from_bytes(file.getvalue(), "sound"), [0.25, -1.5])


def workbook(cells, placeholder=b""):
    book, file, changed = openpyxl.Workbook(), io.BytesIO(), io.BytesIO()
    for place, value in cells.items():
        book.active[place] = value
    book.save(file)
    with zipfile.ZipFile(file) as old, zipfile.ZipFile(changed, "w") as new:
        for name in old.namelist():
            content = old.read(name).replace(b"<v />", b"").replace(b"<v></v>", b"")
            new.writestr(name, content.replace(b"</f>", b"</f>" + placeholder))
    return changed.getvalue()


@pytest.mark.parametrize("placeholder", [b"", b"<v>0</v>"])
def test_uncalculated_formulas_are_not_zeros(placeholder):
    data = workbook({"A1": "x", "B1": "y", "A2": 1.5, "B2": "=A2+1"}, placeholder)
    signal = signal_from_bytes(data, "book")
    assert_values(signal, [1.5])
    assert "never calculated, and are read as gaps: 'B2'" in signal.notes[0]


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (gzip.compress(b"1\n" * 20_000), "unpacks to"),
        (gzip.compress(b"1\n2\n")[:-9], "truncated"),
        (pd.DataFrame({"a": ["long" * 100] * 100, "b": 1}).to_parquet(), "unpacks to"),
        (FRAME.to_parquet()[:-9], "truncated"),
        (workbook({"A1": 1, "CV300000": 2}), "25 million cells"),
        (b"RIFF\0\0\0\0WAVE", "truncated"),
        (b'[{"a": 1}, {"a"', "JSON is broken.*line 1 column 16"),
        (b'[{"a": 1},\n{"a": 2},]', "JSON is broken.*line 2"),
        (b'{"a": 1}\n{"a": 2}\n{"a": oops}', "JSON is broken.*line 3"),
        (b"[{'a': 1}]", "JSON is broken.*double quotes"),
        (b'{"id": 7, "daily": {"x": [1, 2]}}', "not one table"),
        (b'{"columns": ["a"], "data": [[1, 2]]}', "not one table"),
        (b"# made by sktime\n@problemName a\n@data\n1,2:a", r"\.ts file"),
    ],
    ids=range(13),
)
def test_refusals(monkeypatch, data, message):
    monkeypatch.setattr(limits, "FILE_BYTES", 30_000)
    monkeypatch.setattr(limits, "UNPACKED_BYTES", 30_000)
    with pytest.raises(ValueError, match=message):
        signal_from_bytes(data, "upload")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "utf-32", "cp1252"])
@pytest.mark.parametrize("name", ["é", "°C", "€", "Größe"])
def test_very_short_files_in_each_encoding(encoding, name):
    assert signal_from_bytes(f"{name}\n1".encode(encoding), "short").names == [name]


@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be", "utf-32-le", "utf-32-be"])
def test_wide_text_reads_with_its_mark_and_gets_a_message_without(encoding):
    assert signal_from_bytes("\ufeffУровень\n1".encode(encoding), "a").names == ["Уровень"]
    for data in "x\n1\n2".encode(encoding), "\ufeffx\n1\n2".encode(encoding)[:-1]:
        with pytest.raises(ValueError, match="Save it as UTF-8"):
            signal_from_bytes(data, "a")


def test_the_whole_file_tells_its_encoding():
    rows = ("0." + "0" * 200 + ",1\n") * 6000 + "1,5 €"
    assert signal_from_bytes(f"a,b\n{rows}".encode("cp1252"), "a").values[-1].tolist() == [1, 5]
