import csv
import io

import pytest
from hypothesis import given
from hypothesis import strategies as st

from calliindex.errors import BadInputError
from calliindex.sources.base import Labels
from calliindex.sources.sheet import Sheet
from calliindex.sources.table import read_table
from calliindex.vocabulary import StyleNames

CLEAN = "path,style,writer\r\n碑/一.png,楷書,顏真卿\r\n"
EXPECTED = Labels(style="standard", writer="顏真卿")


def sheet(data):
    return Sheet("labels.csv", read_table(data), StyleNames())


@pytest.mark.parametrize(
    "data",
    [
        CLEAN.encode(),
        CLEAN.encode("utf-8-sig"),
        CLEAN.replace(",", "\t").encode("utf-16"),
        CLEAN.replace(",", ";").encode(),
        CLEAN.replace(",", " , ").replace("path", "PATH").encode(),
        CLEAN.replace("/", "\\").encode(),
        f"Rubbings, box 4\n\n{CLEAN},,\n".encode(),
        CLEAN.replace("path,style,writer", "文件名,书体,書家").encode(),
    ],
)
def test_a_sheet_reads_the_same_however_it_was_saved(data):
    labelled = sheet(data)
    assert labelled.labels("碑/一.png") == EXPECTED
    assert list(labelled.unmatched()) == []


def test_rows_that_disagree_are_named():
    with pytest.raises(BadInputError, match="rows 2 and 4 disagree on its style"):
        sheet(b"path,style\na,seal\n\na,cursive").labels("a")


def test_a_sheet_without_a_path_column_is_refused():
    with pytest.raises(BadInputError, match='"path" column'):
        read_table(b"name,style\na,seal")


@given(
    st.lists(st.text('ab7 ,;\t"\n永', min_size=1).filter(str.strip), min_size=1, max_size=5),
    st.sampled_from(",;\t"),
)
def test_any_cell_survives_any_delimiter(notes, delimiter):
    text = io.StringIO()
    csv.writer(text, delimiter=delimiter).writerows([("path", "note"), *enumerate(notes)])
    rows = read_table(text.getvalue().encode())
    assert [row.cells["note"] for row in rows] == [note.strip() for note in notes]
