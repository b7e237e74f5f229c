import sqlite3
from contextlib import closing

import pytest

import wfkit as wk
from wfkit.agents import sql_tool


@pytest.fixture
def database(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    path = tmp_path / "shop #1 订单?.db"
    with closing(sqlite3.connect(path)) as db:
        db.executescript("""
            CREATE TABLE orders (id INTEGER, customer TEXT, "sent on" TEXT, scan BLOB);
            INSERT INTO orders VALUES
                (1, 'O''Brien', NULL, x'0001'), (2, '张伟', NULL, NULL), (3, 'Ann', NULL, NULL);
            CREATE VIEW broken AS SELECT * FROM gone;
            CREATE VIRTUAL TABLE notes USING fts5(body);
            INSERT INTO notes VALUES ('a late lamp');
        """)
    return path


def test_an_agent_sees_the_tables_and_mends_its_query(work, act, database):
    tool = sql_tool(database)
    assert 'orders(id INTEGER, customer TEXT, "sent on" TEXT, scan BLOB)' in tool.description
    right = act("query_database", sql="SELECT customer, scan FROM orders WHERE id = ?", values=[1])
    replies = [act("query_database", sql="SELECT name FROM orders"), right, "O'Brien."]
    slip, found = work(wk.Agent("clerk", "", [tool]), replies, store="runs.db").answer.steps
    assert "no such column: name" in slip.result
    rows = [["O'Brien", "[2 bytes]"]]
    assert found.result == {"columns": ["customer", "scan"], "rows": rows, "truncated": False}


@pytest.mark.parametrize(("text", "rows"), [("O'Brien", [[1]]), ("张伟", [[2]]), ("' OR ''='", [])])
def test_a_value_stays_text(database, text, rows):
    assert sql_tool(database)("SELECT id FROM orders WHERE customer = ?", [text])["rows"] == rows


@pytest.mark.parametrize(
    "sql",
    [
        "WITH o AS (SELECT * FROM orders) SELECT min(id) FROM o; -- the first",
        "SELECT value FROM json_each('[1]')",
        "SELECT count(*) FROM notes WHERE notes MATCH 'lamp'",
    ],
)
def test_any_kind_of_select_works(database, sql):
    assert sql_tool(database)(sql)["rows"] == [[1]]


@pytest.mark.parametrize(
    "sql",
    [
        "DELETE FROM orders RETURNING id",
        "WITH o AS (SELECT 1) UPDATE orders SET id = 0",
        "SELECT 1; DROP TABLE orders",
        "CREATE TEMP TABLE copy AS SELECT * FROM orders",
        "ATTACH 'other.db' AS other",
        "VACUUM INTO 'copy.db'",
        "PRAGMA journal_mode = WAL",
        "SELECT load_extension('none')",
        "BEGIN",
        "",
    ],
)
def test_nothing_is_written_and_no_other_file_is_reached(database, sql):
    before = database.read_bytes()
    with pytest.raises(wk.WfkitError, match=r"read-only|one statement|not authorized"):
        sql_tool(database)(sql)
    assert database.read_bytes() == before and list(database.parent.iterdir()) == [database]


@pytest.mark.parametrize(
    ("limit", "kept"), [({"max_rows": 3}, 3), ({"max_rows": 2}, 2), ({"max_bytes": 30}, 1)]
)
def test_rows_past_a_limit_are_left_out_and_the_result_says_so(database, limit, kept):
    result = sql_tool(database, **limit)("SELECT customer FROM orders")
    assert (len(result["rows"]), result["truncated"]) == (kept, kept < 3)


@pytest.mark.parametrize(
    ("sql", "message"),
    [
        ("WITH n(i) AS (SELECT 1 UNION ALL SELECT i FROM n) SELECT max(i) FROM n", "stopped after"),
        ("SELECT hex(zeroblob(5000))", "over the limit of 8,000 bytes"),
        ("SELECT zeroblob(2000000)", "too big"),
    ],
)
def test_an_endless_or_huge_query_is_stopped(database, sql, message):
    with pytest.raises(wk.WfkitError, match=message):
        sql_tool(database, timeout=0.05)(sql)


def test_a_wrong_file_or_limit_is_named_and_no_file_is_made(database, tmp_path):
    (tmp_path / "orders.csv").write_text("id,customer\n1,Ann\n")
    for name in ("missing.db", "orders.csv"):
        with pytest.raises(wk.InputError, match=f"Cannot read {name}"):
            sql_tool(name)
    assert not (tmp_path / "missing.db").exists()
    with pytest.raises(wk.InputError, match="max_rows"):
        sql_tool(database, max_rows=0)
