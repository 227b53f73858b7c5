"""Generated statements on the real tables give the same rows with sql_shortcuts on and off.

SQL_SEED and SQL_COUNT in the environment choose other statements.
"""

import math
import os
import random

import pymysql
import pytest

from harness import Daemon, wait_for
from sql_generator import expand
from wire import Request, Timer

REQUESTS = 400
SCRIPTS = [f"/{name}{number}" for name in ("a", "A", "é") for number in range(20)]
HOSTS = ["web1", "WEB1", "web1 ", "wéb1", "web2", ""]

# Each table's columns by their kind. `sought` is one that the table can find rows by, and `wanted` are values of it.
RAW = {"text": "t.hostname ; t.script_name ; t.schema", "int": "t.status ; t.id % 7", "real": "t.req_time ; t.ru_utime",
       "sought": "t.id", "wanted": "0 ; 5 ; 17 ; '40' ; 41.0 ; 41.5 ; 3e2 ; NULL", "spread": "t.req_time"}
REPORT = {"text": "t.script_name ; t.index_value", "int": "t.req_count", "spread": "t.req_time_median",
          "real": "t.req_time_total ; t.req_time_percent", "sought": "t.script_name",
          "wanted": "'/a1' ; '/A2 ' ; '/e3' ; '/none' ; NULL"}
TABLES = {
    "request": {**RAW, "int": "t.status ; t.timers_cnt ; t.timestamp"},
    "requests": {**RAW, "text": "t.hostname ; t.script_name ; TAG(t, 'app')"},
    "slow_requests": RAW,
    "timers": {**RAW, "text": "t.hostname ; TAG(t, 'group')", "real": "t.value ; t.req_time", "sought": "t.request_id"},
    "report_by_script_name": REPORT,
    "report_by_script_and_status": {**REPORT, "int": "t.req_count ; t.status"},
    "timeline_by_script_name": {
        "text": "t.script_name", "int": "t.req_count ; t.error_count", "real": "t.req_time_total ; t.p95",
        "sought": "t.time", "wanted": "@step ; @step + INTERVAL 10 SECOND ; @step - INTERVAL 1 SECOND ; '2001-01-01'",
        "spread": "t.req_time_histogram"},
    "buckets": {**REPORT, "text": "t.index_value", "int": "t.cnt ; t.segment", "real": "t.time_value ; t.percent",
                "sought": "t.index_value", "spread": "t.percent"},
}

GRAMMAR = {
    "small": "0 ; 1 ; 2 ; 3 ; 7",
    "op": "= ; = ; <> ; < ; <= ; > ; >=",
    "direction": " ; DESC",
    "distinct": " ; DISTINCT",
    "limit": " ; LIMIT 1 ; LIMIT 3 ; LIMIT 2, 5",
    "column": "{text} ; {int} ; {real} ; {sought}",
    "number": "{int} ; {real} ; {int} / 7 ; ROUND({real}, 1) * 10",
    "key": "{text} ; {text} ; {int} ; LOWER({text}) ; {int} / 7 ; {real} > 0.25 ; {sought}",
    "test": "{sought} {op} {wanted} ; {sought} IN ({wanted}, {wanted}, {wanted}) ; {number} {op} {small} ;"
            "{sought} BETWEEN {wanted} AND {wanted} ; ({sought} = {wanted} OR {sought} = {wanted}) ;"
            "{sought} IN (SELECT {wanted} UNION SELECT {wanted}) ; {text} LIKE '%1%' ; {text} = 'web1' ;"
            "{text} NOT IN ('WEB1', '/a1', 'db') ; {int} IN (1, 2.0, 500)",
    "where": " ; ; WHERE {test} ; WHERE {test} AND {test}",
    "of_one": "COUNT ; SUM ; AVG ; MIN ; MAX ; STDDEV ; VAR_SAMP ; BIT_AND ; BIT_OR ; BIT_XOR ; MEDIAN",
    "aggregate": "COUNT(*) ; {of_one}({distinct} {number}) ; {of_one}({distinct} {number}) ; MAX({text}) ;"
                 "COUNT(DISTINCT {text}, {int}) ; ANY_VALUE({column}) ; PERCENTILE({spread}, 90) ; MAX({int} / 7) * 7 ;"
                 "SUM({int}) / COUNT(*) ; GROUP_CONCAT({distinct} {column} ORDER BY {column} {direction}) ;"
                 "GROUP_CONCAT({text}, {int} ORDER BY {number} {direction}, 1)",
    "frame": " ; ROWS {small} PRECEDING ; ROWS BETWEEN UNBOUNDED PRECEDING AND {small} FOLLOWING",
    "window": "RANK() ; ROW_NUMBER() ; LAG({column}) ; FIRST_VALUE({column}) ; {of_one}({number})",
    "few": "(SELECT DISTINCT {sought} AS sought, {text} AS name FROM {table} t ORDER BY 1 {direction}, 2 LIMIT 4) o",
    "link": "{sought} = o.sought ; {text} = o.name ; {text} = o.name AND {test} ; {sought} {op} o.sought",
    "statement":
        "SELECT {distinct} {column}, {key} FROM {table} t {where} {limit} ;"
        "SELECT {column}, {key}, {real} FROM {table} t ORDER BY {column} {direction} {limit} ;"
        "SELECT {distinct} {key}, {number} FROM {table} t {where} ORDER BY 2 {direction}, 1 {limit} ;"
        "SELECT {aggregate}, {aggregate} FROM {table} t {where} ;"
        "SELECT {key} k, {aggregate}, {aggregate} FROM {table} t {where} GROUP BY k ;"
        "SELECT {key}, {key}, {aggregate} a FROM {table} t {where} GROUP BY 1, 2 ORDER BY a {direction} {limit} ;"
        "SELECT {key} k, {key} l, {aggregate} FROM {table} t {where} GROUP BY k, l WITH ROLLUP ;"
        "SELECT {text}, {aggregate} AS {shadow}, RANK() OVER (ORDER BY {shadow} {direction}) FROM {table} t"
        " GROUP BY 1 HAVING {shadow} IS NOT NULL ORDER BY {shadow} {limit} ;"
        "SELECT -{int} AS {shadow}, {column} FROM {table} t {where} ORDER BY {shadow} {direction} {limit} ;"
        "SELECT {window} OVER (PARTITION BY {key} ORDER BY {column} {direction} {frame}) FROM {table} t WHERE {test} ;"
        "WITH c AS (SELECT {key} k, {number} n FROM {table} t {where})"
        " SELECT k, SUM(n * 7), (SELECT MAX(n) FROM C) FROM c GROUP BY k ;"
        "(SELECT {number} FROM {table} t ORDER BY 1 {direction} LIMIT 2) UNION ALL SELECT SUM({int}) FROM {table} t ;"
        "SELECT o.*, (SELECT {aggregate} FROM {table} t WHERE {link}) FROM {few} ;"
        "SELECT o.*, COUNT({column}), SUM({int}) FROM {few} LEFT JOIN {table} t ON {link} {where} GROUP BY 1, 2 ;"
        "SELECT COUNT(*), SUM({int}), MAX({real}) FROM {table} t, {few} WHERE {link}",
}


@pytest.fixture(scope="module")
def filled(tmp_path_factory):
    """Times are multiples of 1/8 s, which gives many ties."""
    daemon = Daemon(tmp_path_factory.mktemp("pinbad"), ["--pinba-histogram-size=4", "--pinba-histogram-max-time=1"])
    dice = random.Random(1)
    try:
        daemon.start()
        daemon.query("CREATE TABLE buckets ENGINE=PINBA COMMENT='hv.report1'")
        daemon.send(Request(script=dice.choice(SCRIPTS), host=dice.choice(HOSTS), time=dice.randrange(9) / 8,
                            status=dice.choice([200, 200, 404, 500]), schema=dice.choice(["http", None]),
                            tags=dice.choice([{}, {"app": "shop"}, {"app": "Shop"}]),
                            timers=[Timer({"group": dice.choice(["db", "cache"])}, dice.randrange(1, 9) / 8)
                                    for _ in range(dice.randrange(3))]) for _ in range(REQUESTS))
        wait_for(lambda: daemon.value("SELECT SUM(req_count) FROM timeline_by_script_name"), REQUESTS)
        yield daemon
    finally:
        daemon.finish()


def answer(connection, statement):
    with connection.cursor() as cursor:
        try:
            cursor.execute(statement)
        except pymysql.Error as error:
            pytest.fail(f"{error} at {statement}")
        return cursor.fetchall()


def is_same(quick, plain):
    if isinstance(quick, tuple):
        return len(quick) == len(plain) and all(map(is_same, quick, plain))
    both_real = isinstance(quick, float) and isinstance(plain, float)
    return math.isclose(quick, plain, rel_tol=1e-12, abs_tol=1e-12) if both_real else quick == plain


@pytest.mark.parametrize("table", TABLES)
def test_shortcuts_change_no_answer(filled, table):
    columns = TABLES[table]
    grammar = {**GRAMMAR, **columns, "table": table}
    dice = random.Random(f"{table} {os.environ.get('SQL_SEED', 1)}")
    count = int(os.environ.get("SQL_COUNT", 120))
    differing = []
    with_rows = 0
    with filled.connect() as quick, filled.connect(init_command="SET sql_shortcuts = OFF") as plain:
        for connection in (quick, plain):
            answer(connection, "SELECT MIN(time) INTO @step FROM timeline_by_script_name")
        for _ in range(count):
            # An alias that has the name of a column.
            grammar["shadow"] = expand("{real}", 0, dice, grammar).removeprefix("t.")
            statement = expand("{statement}", 0, dice, grammar)
            rows = answer(quick, statement)
            with_rows += bool(rows)
            if not is_same(rows, answer(plain, statement)):
                differing.append(statement)
    assert not differing, "\n".join(sorted(differing, key=len))
    assert with_rows > count / 2
