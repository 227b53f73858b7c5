"""Copies pinbad's rows into a real MariaDB, and holds both to the same values, column names and classes of type.

SQL_SEED and SQL_COUNT in the environment choose other generated statements.
"""

import math
import os
import re
import subprocess
import unicodedata
from contextlib import ExitStack
from dataclasses import dataclass

import pymysql
import pytest
from pymysql.constants import FIELD_TYPE

from harness import Daemon, program
from mariadb import running_mariadb
from sql_generator import statements
from sql_traffic import FILES, fill, statements_of

pytestmark = pytest.mark.heavy

CLASSES = {
    "integer": ["TINY", "SHORT", "INT24", "LONG", "LONGLONG"],
    "decimal": ["NEWDECIMAL"],
    "real": ["FLOAT", "DOUBLE"],
    "text": ["VAR_STRING", "STRING", "BLOB", "MEDIUM_BLOB", "LONG_BLOB"],
    "date": ["DATE"],
    "datetime": ["DATETIME", "TIMESTAMP"],
    "time": ["TIME"],
    "null": ["NULL"],
}
CLASS_OF = {getattr(FIELD_TYPE, name): kind for kind, names in CLASSES.items() for name in names}
# These describe the server, not the rows.
ABOUT_THE_SERVER = re.compile(r"@@|\b(user|version|connection_id)\(|information_schema|from (status|mysql\.)", re.I)


@dataclass
class Result:
    names: list
    classes: list
    rows: list


def ask(connection, statement):
    """Cells stay the text that the server sent. An error becomes its number."""
    with connection.cursor() as cursor:
        try:
            cursor.execute(statement)
        except pymysql.Error as error:
            assert connection.open, f"{error} at {statement}"
            return error.args[0]
        columns = cursor.description or ()
        rows = [[cell.decode() if isinstance(cell, bytes) else cell for cell in row] for row in cursor]
        return Result([column[0] for column in columns], [CLASS_OF[column[1]] for column in columns], rows)


def folded(text):
    return "".join(c for c in unicodedata.normalize("NFD", text.rstrip(" ").upper()) if not unicodedata.combining(c))


def comparable(result, ordered, merges):
    def cell(text, kind):
        if text is None:
            return None
        if kind == "decimal" and float(text) == 0:  # MariaDB has a negative zero.
            return text.lstrip("-")
        return float(text) if kind == "real" else folded(text) if kind == "text" and merges else text

    def rough(value):
        return f"{value + 0.0:.9g}" if isinstance(value, float) else repr(value)

    rows = [[cell(*pair) for pair in zip(row, result.classes)] for row in result.rows]
    return rows if ordered else sorted(rows, key=lambda row: [rough(value) for value in row])


def same_cell(ours, theirs):
    if isinstance(ours, float) and isinstance(theirs, float):  # Sums depend on the order of their terms.
        return math.isclose(ours, theirs, rel_tol=1e-11, abs_tol=1e-11)
    return ours == theirs


def difference(ours, theirs, ordered, merges=False):
    """In words; None if there is none."""
    if not isinstance(ours, Result) or not isinstance(theirs, Result):
        return None if ours == theirs == 1690 else f"errors: {str(ours)[:80]} and {str(theirs)[:80]}"
    if ours.names != theirs.names:
        return f"names: {ours.names} and {theirs.names}"
    for name, our_class, their_class in zip(ours.names, ours.classes, theirs.classes):
        # As the manual says, MariaDB widens an integer to a decimal where it might overflow, as in ROUND(bigint, -1),
        # and narrows the FLOOR of a decimal where it cannot.
        allowed = ("decimal", "integer") if name.startswith(("FLOOR(", "CEIL(")) else ("integer", "decimal")
        if our_class != their_class and (our_class, their_class) != allowed:
            return f"type of {name}: {our_class} and {their_class}"
    if len(ours.rows) != len(theirs.rows):
        return f"{len(ours.rows)} rows and {len(theirs.rows)}"
    for our_row, their_row in zip(comparable(ours, ordered, merges), comparable(theirs, ordered, merges)):
        if not all(map(same_cell, our_row, their_row)):
            return f"rows: {our_row} and {their_row}"
    return None


class Pair:
    def __init__(self, daemon, mariadb):
        self.daemon = daemon
        self.loader = mariadb.connect()
        self.loader.cursor().execute("CREATE DATABASE pinba")
        self.loader.select_db("pinba")
        self.servers = daemon, mariadb
        self.tables = [name for name, in daemon.query("SHOW TABLES")]
        self.reconnect()

    def reconnect(self):
        self.connections = [server.connect(database="pinba", conv={}) for server in self.servers]

    def copy(self, table):
        columns = [column for column in self.daemon.query(f"DESCRIBE `{table}`") if column[-1] != "INVISIBLE"]
        rows = self.daemon.query(f"SELECT * FROM `{table}`")
        definition = ", ".join(f"`{name}` {kind}" for name, kind, *_ in columns)
        keys = "".join(f", KEY `{name}` (`{name}`)" for name, *_ in columns if name.endswith("id"))
        with self.loader.cursor() as cursor:
            cursor.execute(f"CREATE OR REPLACE TABLE `{table}` ({definition}{keys}) ENGINE=MyISAM")
            cursor.executemany(f"INSERT INTO `{table}` VALUES ({', '.join(['%s'] * len(columns))})", rows)

    def difference(self, statement, ordered, merges=False):
        return difference(*(ask(connection, statement) for connection in self.connections), ordered, merges)


@pytest.fixture(scope="module")
def pair(tmp_path_factory):
    with ExitStack() as stack:
        mariadb = stack.enter_context(running_mariadb(tmp_path_factory.mktemp("mariadb")))
        zone = subprocess.check_output([program("mariadb-tzinfo-to-sql"), "/usr/share/zoneinfo/Europe/Berlin",
                                        "Europe/Berlin"])
        subprocess.run([program("mariadb"), "--no-defaults", "-h127.0.0.1", f"-P{mariadb.port}", "-uroot", "mysql"],
                       input=zone, check=True)
        daemon = Daemon(tmp_path_factory.mktemp("pinbad"))
        stack.callback(daemon.finish)
        daemon.start()
        fill(daemon)
        yield Pair(daemon, mariadb)


def report(differences):
    return f"{len(differences)} differ:\n" + "\n".join(f"{text}\n    {how}" for text, how in differences[:60])


def without_ties(statement, columns):
    """The statement with its ORDER BY extended by every column."""
    positions = "".join(f", {position + 1}" for position in range(columns))
    return re.sub(r"( LIMIT [^()]*)? ?;$", lambda end: positions + end[0], statement, 1)


def test_the_clients_queries_give_the_same_results(pair):
    differences = []
    compared = 0
    for file in FILES:
        pair.reconnect()
        for statement in statements_of(file):
            if re.match(r"set time_zone", statement, re.I):
                pair.difference(statement, True)
            if not re.match(r"\(?select", statement, re.I) or ABOUT_THE_SERVER.search(statement):
                continue
            ordered = "ORDER BY" in statement.upper()
            # Rates and the time move on each second, so a difference counts only if it outlasts fresh copies.
            for _ in range(10):
                for table in set(re.findall(r"\w+", statement)) & set(pair.tables):
                    pair.copy(table)
                how = pair.difference(statement, ordered)
                if how and how.startswith("rows") and ordered:
                    how = pair.difference(without_ties(statement, len(ask(pair.connections[0], statement).names)), True)
                if not how:
                    break
            else:
                differences.append((statement, how))
            compared += 1
    assert not differences, report(differences)
    assert compared > 130


@pytest.mark.parametrize("zone", ["+00:00", "Europe/Berlin"])
def test_generated_queries_give_the_same_results(pair, zone):
    for table in ["request", "timer", "timertag", "tag"]:
        pair.copy(table)
    pair.reconnect()
    assert pair.difference(f"SET time_zone = '{zone}'", True) is None
    count = int(os.environ.get("SQL_COUNT", 2000))
    seed = int(os.environ.get("SQL_SEED", 1))
    generated = statements(count, seed) if zone == "+00:00" else statements(count // 4, -1 - 1000 * seed)
    differences = [(text, how) for text, form in generated if (how := pair.difference(text, form.ordered, form.merges))]
    assert not differences, report(sorted(differences, key=lambda found: len(found[0])))


def test_corner_cases_give_the_same_results(pair):
    pair.reconnect()
    lines = statements_of(FILES[0].parents[1] / "sql_corners.sql")
    cases = [f"SELECT {case.strip()}" for line in lines if not line.startswith("--") for case in line.split(";")]
    differences = [(text, how) for text in cases if (how := pair.difference(text, True))]
    assert not differences, report(differences)
