"""Small files that would unpack to gigabytes are refused."""

import io
import json

import pyarrow as pa
import pytest
import xlsxwriter
from pyarrow import parquet

import wfkit as wk


def as_parquet(column, **options):
    file = io.BytesIO()
    table = pa.table({"text": ["a"] * len(column), "label": ["b"] * len(column), "more": column})
    parquet.write_table(table, file, store_schema=False, compression="zstd", **options)
    return file.getvalue()


@pytest.mark.parametrize(
    "nest",
    [
        lambda cells: cells,
        lambda cells: pa.ListArray.from_arrays([0, len(cells)], cells),
        lambda cells: pa.StructArray.from_arrays([cells], ["inner"]),
    ],
    ids=["flat", "list", "struct"],
)
def test_parquet_is_measured_with_its_repeats_written_out(load, nest):
    def repeated(times):
        return as_parquet(nest(pa.DictionaryArray.from_arrays([0] * times, ["x" * 500_000])))

    assert load(repeated(2)).text[0] == "a"
    with pytest.raises(wk.InputError, match="unpacks to at least 2,000 MB"):
        load(repeated(4000))


def test_a_workbook_is_measured_with_its_shared_texts_written_out(load, monkeypatch):
    for module in ("_limits", "formats._workbook"):
        monkeypatch.setattr(f"wfkit.tickets.{module}.MOST_BYTES", 2_000_000)
    file = io.BytesIO()
    with xlsxwriter.Workbook(file) as book:
        book.add_worksheet().write_column(0, 0, ["x" * 30_000] * 100)
    with pytest.raises(wk.InputError, match="unpacks to 3 MB"):
        load(file.getvalue())


@pytest.mark.parametrize(
    "page",
    ["<div>" * 20_000 + "</div>" * 20_000, "<div></b>" * 20_000, "<b>" * 900 + "<p>x" * 20_000],
    ids=["closed", "stray ends", "reopened"],
)
def test_deeply_nested_html_is_refused_with_its_row(load, page):
    with pytest.raises(wk.InputError, match="row 3, has HTML that is nested too deeply"):
        load(f"text,label\n<p>a</p>,b\n{page}</p>,c\n")


def test_long_html_that_is_not_deep_is_read(load):
    assert len(load(f"text,label\n{'<div><p>x<br></div>' * 3000},c\n").text[0]) == 5999


def test_rows_that_lack_most_columns_are_not_filled_in(load):
    sparse = json.dumps([{f"key {n}": 1} for n in range(8000)])
    with pytest.raises(wk.InputError, match="8,000 rows and 8,000 columns"):
        load(sparse)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        (
            "a0: &a0 [x]\n"
            + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n}, ' * 30}]\n" for n in range(7)),
            "once its aliases",
        ),
        ("a: &a [*a]", "nested deeper"),
        ("a: " + "[" * 101 + "]" * 101, "nested deeper"),
        ("#" * 1_000_001, "over 1 MB"),
    ],
    ids=["aliases", "circle", "depth", "size"],
)
def test_yaml_is_bounded(tmp_path, settings, message):
    (tmp_path / "big.yaml").write_text(settings)
    for read in (wk.load_workflow, wk.load_tickets):
        with pytest.raises(wk.InputError, match=message):
            read(tmp_path / "big.yaml")
