import contextlib
import datetime
import io
from importlib import resources

import numpy as np
import openpyxl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays

import nnviz
from nnviz.files import limits
from nnviz.files.signals.reading import signal_from_bytes
from nnviz.learn.samples import values_of

nan = np.nan
CLEAN = "left,right\n0.5,-1.25\n1234.5,\n-3,0.125\n"
VALUES = [[0.5, -1.25], [1234.5, nan], [-3, 0.125]]
GERMAN = CLEAN.replace(",", ";").replace(".", ",")
DATED = "day,left,right\n2024-01-31,0.5,-1.25\n2024-02-01,1234.5,\n2024-02-02,-3,0.125\n"


def signal_from_text(text, **keywords):
    return signal_from_bytes(text.encode(), "pasted", **keywords)


def assert_signal(signal, values, names=None):
    wanted = np.array(values, np.float64).reshape(len(values), -1)
    np.testing.assert_array_equal(signal.values, wanted, strict=True)
    assert names is None or signal.names == names


def as_xlsx(*sheets):
    book, file = openpyxl.Workbook(), io.BytesIO()
    for rows in sheets:
        sheet = book.create_sheet()
        for row in rows:
            sheet.append(row)
    book.save(file)
    return file.getvalue()


def as_npy(array):
    file = io.BytesIO()
    np.save(file, array)
    return file.getvalue()


SAME_TABLE = {
    "clean": CLEAN,
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", " | "),
    "spaces": "  left  right\n 0.5 \t-1.25\n1234.5   nan \n-3 0.125",
    "comma and tab": CLEAN.replace(",", ",\t"),
    "decimal commas": GERMAN,
    "thousands points": GERMAN.replace("1234", "1.234"),
    "thousands spaces": GERMAN.replace("1234", "1\u202f234"),
    "thousands commas": CLEAN.replace("1234.5", '"1,234.5"'),
    "quoted decimal commas": 'left,right\n"0,5","-1,25"\n"1234,5",\n-3,"0,125"',
    "declared separator": "sep=;\n" + GERMAN,
    "windows": CLEAN.replace("\n", "\r\n"),
    "old mac": CLEAN.replace("\n", "\r"),
    "empty rows": "\n" + CLEAN.replace("\n", "\n\n,\n  \n"),
    "trailing separators": CLEAN.replace("\n", ",\n"),
    "short row": CLEAN.replace("5,\n", "5\n"),
    "title": "Run 7; north, 2024\n\n" + CLEAN,
    "export details": "Device,A7\nRate,360\nExported,2024-01-31\n\n" + CLEAN,
    "group names": "Hands,\n" + CLEAN,
    "units": CLEAN.replace("right\n", "right\nmV,°C\n"),
    "dashes for units": CLEAN.replace("right\n", "right\n-,-\n"),
    "index last": "left,right,\n0.5,-1.25,0\n1234.5,,1\n-3,0.125,2",
    "comments": "# made by hand\n# " + CLEAN.replace("-3", "# pause, 3 s\n-3"),
    "code fence": f"```csv\n{CLEAN}```",
    "markdown": "| left | right |\n|---|---|\n| 0.5 | -1.25 |\n| 1234.5 | |\n| -3 | 0.125 |",
    "other minus signs": CLEAN.replace("-3", "−３").replace("-1.25", "(1.25)"),
    "spreadsheet error": CLEAN.replace("5,\n", "5,#DIV/0!\n"),
    "dates": DATED,
    "dates in words": DATED.replace("2024-01-31", '"Jan 31, 2024 10:00"'),
    "dates as numbers": DATED.replace("day", "Date")
    .replace("2024-0", "45")
    .replace("1-", "1")
    .replace("2-", "2"),
    "totals and a note": DATED + "Total,1232,-1.125\n\nSource: our lab\n",
    "labels": 'id,left,right,note\n1_1,0.5,-1.25,"a, b\nc"\n1_2,1234.5,,room 1\n1_3,-3,0.125,7',
    "pandas index": ",left,right\n0,0.5,-1.25\n4,1234.5,\n9,-3,0.125",
    "pandas index twice": ",Unnamed: 0,left,right\n0,0,0.5,-1.25\n1,1,1234.5,\n2,2,-3,0.125",
    "printed by R": '"left" "right"\n"1" 0.5 -1.25\n"2" 1234.5 NA\n"3" -3 0.125',
}


@pytest.mark.parametrize("form", SAME_TABLE)
def test_a_table_as_people_save_it(form):
    assert_signal(signal_from_text(SAME_TABLE[form]), VALUES, ["left", "right"])


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-32", "cp1252"])
def test_encodings(tmp_path, encoding):
    (tmp_path / "table").write_bytes(GERMAN.replace("right", "°C").encode(encoding))
    assert_signal(nnviz.read_signal(tmp_path / "table"), VALUES, ["left", "°C"])


@pytest.mark.parametrize(
    ("text", "values", "names"),
    [
        ("1\n\n2\n3", [1, nan, 2, 3], ["column 1"]),
        ("x,\n1.5,\n2,", [1.5, 2], ["x"]),
        ("7", [7], ["column 1"]),
        ("1, 0, -1, 2,", [1, 0, -1, 2], ["column 1"]),
        ("1,0,-1", [1, 0, -1], ["column 1"]),
        ("0,5 1,5 2", [0.5, 1.5, 2], ["column 1"]),
        ("[1, 2.5,\n 3]", [1, 2.5, 3], ["column 1"]),
        ("[[1, 2, 3],\n [4, 5, 6]]", [[1, 2, 3], [4, 5, 6]], None),
        ('x\n""\n1\n""\n2', [nan, 1, nan, 2], ["x"]),
        ("nan\n1\n2", [nan, 1, 2], ["column 1"]),
        ("air pressure\n1,5\n2,25", [1.5, 2.25], ["air pressure"]),
        ("x\n1,234.5\n2,345.5", [1234.5, 2345.5], ["x"]),
        ("1,5\n2\n3,25", [1.5, 2, 3.25], ["column 1"]),
        ("1,05\n-0,5", [1.05, -0.5], ["column 1"]),
        ("a,b\n1,5\n2,25", [[1, 5], [2, 25]], ["a", "b"]),
        ("1,316.5\n2,317.5", [[1, 316.5], [2, 317.5]], ["column 1", "column 2"]),
        ("1 234\n2 345", [[1, 234], [2, 345]], None),
        ("a;b\n1.234;2\n5.678;3", [[1.234, 2], [5.678, 3]], None),
        ("a;b\n1.234;2,5\n980;1,250", [[1234, 2.5], [980, 1.25]], None),
        ("1\n3.142\n2", [1, 3.142, 2], None),
        ("# rate 360\n# a b c\n1 2 3\n# gap 5\n4 5 6", [[1, 2, 3], [4, 5, 6]], ["a", "b", "c"]),
        ("x,on\n1,True\n2,False", [1, 2], ["x"]),
        ("a,b\n1,2", [[1, 2]], ["a", "b"]),
        ("day,x\n2024-01-01,\n2024-01-02,1\n2024-01-03,", [nan, 1, nan], ["x"]),
        ("2024-01-01,\n2024-01-02,1", [nan, 1], ["column 2"]),
        ("x,y\n,\n,2\n3,4", [[nan, 2], [3, 4]], ["x", "y"]),
        ("time,1,2\n0,5,6\n1,7,8", [[0, 5, 6], [1, 7, 8]], ["time", "1", "2"]),
        (",0,1\n0,5,6\n1,7,8", [[5, 6], [7, 8]], ["0", "1"]),
        ("0,1,2\n0.5,1.5,2.5", [[0.5, 1.5, 2.5]], ["0", "1", "2"]),
        ("x,x\n1,2\n3,4", [[1, 2], [3, 4]], ["x", "x (2)"]),
        ("Title\n0.5,1,2\n1.5,3,4", [[0.5, 1, 2], [1.5, 3, 4]], None),
        ("kind,x\nmax,1\nmean,2\nmax,3\nmean,4", [1, 2, 3, 4], ["x"]),
    ],
)
def test_tables_that_invite_a_misreading(text, values, names):
    assert_signal(signal_from_text(text), values, names)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("1,5\n2,25", "decimal comma, or two columns"),
        ("a;b\n1,234;1\n5,678;2", "Row 2, column 'a': '1,234' is ambiguous"),
        ("a;b\n1.5;1\n2,5;2", "Row 3, column 'a': '2,5' is not a number such as 1.5"),
        ("a;b\n1;980\n2;1.234", "Row 3, column 'b': '1.234' is ambiguous"),
        ("a\n980\n1.600", "'1.600' is ambiguous"),
        ("about 0.5\n1\n2", "Row 1, column 1"),
        ("0,1\n0.5,0.25", "column numbers that pandas writes"),
        ("a,b\n1,2\n\n3,oops\n5,6", "Row 4, column 'b': 'oops' is not a number"),
        ("a,b\noops,2\n3,4\n5,6", "Row 2, column 'a'"),
        ("x\nca. 0.5\n1\n2", "Row 2, column 'x'"),
        ("x\n1\n2\noops\n3\n4", "Row 4, column 'x'"),
        ("x\n1.5\ninf\n2", "Row 3.*infinite"),
        ("x\n1\ninf\n2", "Row 3.*'inf' is not a number"),
        ("1, two, 3", "'two' is not a number"),
        ("t,x\n0,1,5\n1,2,5", "Row 2 has 3 cells, but the table has 2"),
        ("a b\n1 2\n3\n4 5", "Row 3 has 1 cells, but the table has 2"),
        ("n a b\nx 1 2\ny 3 4\nz 5 6\nw 5", "Row 5 has 2 cells, but the table has 3"),
        ("n a b\nx 1 2\nTotal 5\ny 3 4\nz 5 6", "Row 3 has 2 cells, but the table has 3"),
        ('x,note\n1,a\n2,"b\n3,c\n4,d', "Row 3 opens a quotation mark"),
        ("a,b\n1,2\n3,4\nc,d,e\n1,2,3\n4,5,6", "second table"),
        ("a,b\n1,2\n3,4\na,b\n5,6\n7,8", "Row 4"),
        (",x\n0,5 kg\n1,6 kg", "unnamed index"),
        ("a,b\n", "no numbers"),
        (" \n", "no numbers"),
    ],
)
def test_what_is_unclear_gets_a_message(text, message):
    with pytest.raises(ValueError, match=message):
        signal_from_text(text)


@pytest.mark.parametrize(
    ("ending", "named"),
    [
        ("Total 5", "'Total'"),
        ("Total", "'Total'"),
        ("Grand total 9 12", "'Grand total'"),
        ("Grand Total: 21", "'Grand Total:'"),
        ("Mean 3 4\nStd dev 2 2", "'Mean', 'Std dev'"),
        ("mean 5", "'mean'"),
        ("Total: 5 rows in all", "'Total:'"),
        ("Total 5\nMean 2", "'Total', 'Mean'"),
        ("Total 5\nMean 3 4", "'Total', 'Mean'"),
    ],
)
def test_a_summary_need_not_fit_the_columns(ending, named):
    signal = signal_from_text(f"name a b\nx 1 2\ny 3 4\nz 5 6\n{ending}\n")
    assert_signal(signal, [[1, 2], [3, 4], [5, 6]], ["a", "b"])
    assert f"The last rows are left out, as a summary or notes: {named}." in signal.notes


def test_columns_that_are_not_channels_are_named():
    signal = signal_from_text("day,x,price,unused,\n2024-01-01,1,$5,,\n2024-01-02,2,$6,,")
    assert (signal.names, signal.skipped) == (["x", "price"], ["day", "unused"])


def test_a_long_table_whose_fractions_and_faults_come_late():
    lines = ["n;x", *(f"{n};{n % 7}" for n in range(150_000)), "150000;2,5"]
    wanted = [[n, n % 7] for n in range(150_000)] + [[150_000, 2.5]]
    assert_signal(signal_from_text("\n".join(lines)), wanted, ["n", "x"])
    lines[140_000] = "1;x"
    with pytest.raises(ValueError, match="Row 140001, column 'x'"):
        signal_from_text("\n".join(lines))


@given(
    arrays(float, array_shapes(min_dims=2, max_dims=2), elements=st.floats(-1e30, 1e30)),
    st.sampled_from([",", ";", "\t", " "]),
    st.sampled_from(["", "# "]),
)
def test_what_numpy_writes_is_read_exactly(values, separator, comments):
    file, names = io.StringIO(), [f"c{n}" for n in range(values.shape[1])]
    np.savetxt(file, values, delimiter=separator, header=separator.join(names), comments=comments)
    assert_signal(signal_from_text(file.getvalue()), values, names)


@pytest.mark.parametrize(
    ("name", "names"),
    [("co2", ["co2"]), ("ecg", ["seconds", "millivolts"]), ("sunspots", ["year", "sunspots"])],
)
def test_the_shipped_samples(name, names):
    data = (resources.files("nnviz.learn") / "data" / f"{name}.csv").read_bytes()
    signal = signal_from_bytes(data, name)
    assert signal.names == names
    np.testing.assert_array_equal(signal.values[:, -1:], values_of(name))


def test_a_workbook():
    day, lap = datetime.datetime(2024, 1, 31), datetime.timedelta(hours=30)
    rows = [
        ["Run 7"],
        [],
        [None, "day", "lap", "as text", "x"],
        [0, day, lap, "0,5", 1.234],
        [],
        [1, day, lap, "1,5", None],
        [2, day, lap, "2", 2],
        [3, day, lap, "3"],
    ]
    signal = signal_from_bytes(as_xlsx([["Notes only"]], rows), "run.csv")
    assert_signal(signal, [[0.5, 1.234], [1.5, nan], [2, 2], [3, nan]], ["as text", "x"])


@pytest.mark.parametrize(
    ("array", "values"),
    [
        (np.arange(3, dtype=">i2"), [0, 1, 2]),
        (np.asfortranarray(VALUES, np.float32), VALUES),
        (np.asfortranarray(np.array(VALUES)[:, None]), VALUES),
        (np.array([("a", 1, 2.5), ("b", 3, 4)], "U1, i4, f8"), [[1, 2.5], [3, 4]]),
    ],
)
def test_arrays(array, values):
    assert_signal(signal_from_bytes(as_npy(array), "a.npy"), values)


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (as_npy(np.array([{}])), "holds object"),
        (as_npy(np.ones(2, complex)), "not real numbers"),
        (as_npy(np.ones((2, 2, 2))), r"shape \(2, 2, 2\)"),
        (as_npy(np.ones(0)), r"shape \(0,\)"),
        (as_npy([1, np.inf]), "Row 2.* infinite"),
        (as_npy(np.ones(9))[:-1], "truncated"),
        (as_xlsx([[1]])[:-30], "truncated"),
        (as_xlsx([["words"]]), "no numbers"),
        (b"\xd0\xcf\x11\xe0" + bytes(9), "old .xls"),
        (bytes(range(99)), "not text"),
        (b"", "empty"),
    ],
    ids=range(11),
)
def test_other_files_get_a_message_with_their_name(data, message):
    with pytest.raises(ValueError, match=f"^upload: .*{message}"):
        signal_from_bytes(data, "upload")


def test_the_stated_limits(tmp_path):
    with open(tmp_path / "huge.csv", "wb") as file:
        file.truncate(200 * 2**20 + 1)
    with pytest.raises(ValueError, match="limit is 200 MB"):
        nnviz.read_signal(tmp_path / "huge.csv")
    for text, message in [
        ("1\n" * 5_000_001, "5 million rows"),
        ("1,2,3,4,5,6\n" * 4_200_000, "25 million cells"),
        (("1," * 4096 + "1\n") * 2, "4,097 columns"),
        ("1," * 500_001, "1,000,000 characters"),
    ]:
        with pytest.raises(ValueError, match=message):
            signal_from_text(text)


@pytest.mark.parametrize(
    "write",
    [
        lambda n: b"x\n" + b"1\n" * n,
        lambda n: as_xlsx([["x"], *[[1]] * n]),
        lambda n: as_npy(np.ones(n)),
    ],
)
def test_the_row_limit_is_exact_in_each_format(monkeypatch, write):
    monkeypatch.setattr(limits, "ROWS", 20)
    assert_signal(signal_from_bytes(write(20), "full"), [1] * 20)
    with pytest.raises(ValueError, match="million rows"):
        signal_from_bytes(write(21), "over")


def test_a_workbook_that_unpacks_too_far(monkeypatch):
    monkeypatch.setattr(limits, "UNPACKED_BYTES", 1000)
    with pytest.raises(ValueError, match="unpacks to"):
        signal_from_bytes(as_xlsx([[1]]), "bomb.xlsx")


PIECES = [*'\n\n\n,,;\t "#.-[]', "1", "0", "2.5", "1,234", "x", "nan", "2024-01-31", "Total", "# "]


@settings(max_examples=100)
@given(st.lists(st.sampled_from(PIECES), max_size=25).map("".join))
def test_any_text_gives_a_signal_or_a_message(text):
    with contextlib.suppress(limits.UserError):
        signal = signal_from_text(text)
        assert signal.values.shape[1] == len(set(signal.names)) > 0
        assert np.isfinite(signal.values).any()


def test_a_large_workbook_is_refused_before_it_is_read(monkeypatch):
    monkeypatch.setattr(limits, "WORKBOOK_BYTES", 1000)
    with pytest.raises(ValueError, match="Save the sheet as CSV"):
        signal_from_bytes(as_xlsx([[1]]), "long.xlsx")
