"""Debian's Adminer, under PHP's own web server, shows no error on any page that a reader would open."""

import html
import re
import socket
from urllib.parse import urlencode
from urllib.request import HTTPCookieProcessor, ProxyHandler, build_opener

import pytest

from harness import DEADLINE, HOST, Process, free_port, program
from sql_clients import send_samples

PASSWORD = "s3cret"


class Adminer(Process):
    def __init__(self, directory, daemon):
        self.port = free_port()
        self.server = f"{HOST}:{daemon.port}"
        self.browser = build_opener(ProxyHandler({}), HTTPCookieProcessor())
        super().__init__([program("php"), "-d", f"session.save_path={directory}", "-d", f"upload_tmp_dir={directory}",
                          "-S", f"{HOST}:{self.port}", "-t", "/usr/share/adminer/adminer"], directory / "php.log")

    def ready(self):
        with socket.socket() as probe:
            return probe.connect_ex((HOST, self.port)) == 0

    def page(self, query="", form=None):
        """The page's text, without its markup."""
        url = f"http://{HOST}:{self.port}/?server={self.server}&username=reader&{query}"
        with self.browser.open(url, form and urlencode(form, doseq=True).encode(), DEADLINE) as response:
            page = response.read().decode()
        self.token = (re.findall(r"""name=['"]token['"] value=['"]([^'"]+)""", page) or [None])[0]
        assert not re.findall(r"""<(?:p|div) class=['"]error['"]>(.*)""", page), query
        return html.unescape(re.sub(r"<[^>]*>", " ", page))


@pytest.fixture
def daemon(start_daemon):
    daemon = start_daemon(f"--account=reader:read-only:password:{PASSWORD}")
    daemon.query("CREATE MATERIALIZED VIEW busy AS SELECT script_name, COUNT(*) AS n FROM requests GROUP BY 1")
    send_samples(daemon)
    return daemon


@pytest.fixture
def adminer(daemon, tmp_path, cleanup):
    adminer = Adminer(tmp_path, daemon)
    adminer.start()
    cleanup.callback(adminer.stop)
    login = {"driver": "server", "server": adminer.server, "username": "reader", "password": PASSWORD, "db": ""}
    assert "reader@" in adminer.page(form={f"auth[{name}]": value for name, value in login.items()})
    return adminer


def test_the_pages_of_the_server_and_its_databases(adminer):
    for query, text in [
        ("dbsize=1", "information_schema"), ("script=connect", "tables-pinba"), ("variables=", "query_memory"),
        ("status=", "Pinba_requests"), ("processlist=", "SHOW FULL PROCESSLIST"), ("privileges=", "reader"),
        ("user=reader&host=%25", "Select"), ("db=pinba", "report_by_script_name"), ("db=pinba&script=db", "Rows-info"),
        ("db=pinba&schema=", "req_time_total"), ("db=pinba&database=", "Collation"), ("db=pinba&dump=", "timertag"),
        ("db=pinba&privileges=", "reader"), ("db=information_schema", "ROUTINES"),
    ]:
        assert text.lower() in adminer.page(query).lower(), query


def test_the_structure_and_rows_of_every_table(daemon, adminer):
    for database in ("pinba", "information_schema"):
        for table, in daemon.query(f"SHOW TABLES FROM {database}"):
            first_column = daemon.query(f"DESCRIBE {database}.{table}")[0][0]
            assert first_column in adminer.page(f"db={database}&table={table}")
            assert re.search(r"\d+ rows?|No rows", adminer.page(f"db={database}&select={table}")), table


def test_searching_grouping_sql_and_export(adminer):
    rows = "db=pinba&select=request&"
    assert "3 rows" in adminer.page(rows + "where[0][col]=&where[0][op]=LIKE+%25%25&where[0][val]=index&order[0]=id")
    # The total of a grouping comes from FOUND_ROWS().
    grouped = "columns[0][col]=script_name&columns[1][fun]=count&columns[1][col]=id&limit=1"
    assert "2 rows" in adminer.page(rows + grouped)
    assert "4 rows" in adminer.page(rows + "limit=3&page=last")
    adminer.page("db=pinba&sql=")
    assert "/index.php" in adminer.page("db=pinba&sql=", {"query": "SELECT * FROM busy", "token": adminer.token})
    adminer.page("db=pinba&dump=")
    dump = adminer.page("db=pinba&dump=", {
        "output": "text", "format": "sql", "table_style": "CREATE", "data_style": "INSERT", "routines": 1, "events": 1,
        "triggers": 1, "tables[]": ["request", "regressions"], "data[]": ["request"], "token": adminer.token})
    assert "CREATE TABLE `request`" in dump and "'/index.php'" in dump and "Error" not in dump
