"""Each real client logs in with a password, and does what its users do."""

import datetime
import decimal
import json
import re

import pytest
import sqlalchemy
from pymysql.constants import CLIENT

from harness import HOST, program, wait_for, wait_until
from mariadb import running_mariadb
from sql_clients import (ENDLESS_QUERY, GREEK, PROGRAMS, Terminal, attempt, installed, output, refusal, rows, running,
                         send_many, send_samples)
from wire import Request, Timer

PASSWORD = "s3cret"
TOP = "SELECT script_name, req_count, req_time_total FROM report_by_script_name ORDER BY req_count DESC"
VIEW = "CREATE MATERIALIZED VIEW busy AS SELECT script_name, COUNT(*) AS req_count FROM requests GROUP BY script_name"
NO_COMPRESSION = "pinbad does not support compression: turn it off in the client"
TOP_ROWS = [["/index.php", 3, 0.75], [GREEK, 1, 2]]
TOP_TEXT = f"script_name\treq_count\treq_time_total\n/index.php\t3\t0.75\n{GREEK}\t1\t2\n"


@pytest.fixture
def daemon(start_daemon):
    daemon = start_daemon(env={"MYSQL_ROOT_PASSWORD": PASSWORD})
    send_samples(daemon)
    return daemon


@pytest.fixture(params=["mariadb", pytest.param("oracle", marks=pytest.mark.heavy)])
def tool(request, daemon):
    """tool("mysqldump") is the start of a command line for that vendor's program."""

    def command(name, port=daemon.port):
        debian = {"mysql": "mariadb", "mysqladmin": "mariadb-admin", "mysqldump": "mariadb-dump"}
        path = program(debian[name]) if request.param == "mariadb" else installed(f"mysql/bin/{name}")
        return [path, "--no-defaults", f"--host={HOST}", f"--port={port}", "--user=root", f"--password={PASSWORD}"]

    return command


def test_cli_in_batch_mode(tool):
    assert output(*tool("mysql"), "pinba", "-e", TOP) == TOP_TEXT
    assert output(*tool("mysql"), stdin=f"use pinba;\n-- a comment\n{TOP};\n") == TOP_TEXT
    assert "ERROR 1146 (42S02)" in attempt(*tool("mysql"), "pinba", "-e", "SELECT * FROM nope").stderr


def test_cli_at_a_terminal(daemon, tool, tmp_path):
    send_many(daemon)
    with Terminal([*tool("mysql"), "--prompt=ready>", "pinba"], {"HOME": str(tmp_path)}) as terminal:
        assert "ERROR" not in terminal.expect("ready>")
        terminal.type("SELECT script_name FROM report_by_script_name WHERE req_time_tot\t = 2;\n")
        assert f"| {GREEK} " in terminal.expect("1 row in set")

        terminal.type("status\n")
        status = terminal.expect("Queries per second avg")
        assert "8.0.40-pinbad" in status and "Cipher in use is TLS_" in status and "ERROR" not in status

        terminal.type(ENDLESS_QUERY + ";\n")
        [connection] = wait_until(lambda: running(daemon, ENDLESS_QUERY))
        terminal.type("\x03")
        terminal.expect("ERROR 1317")
        terminal.type("SELECT CONCAT('id=', CONNECTION_ID());\n")
        terminal.expect(f"| id={connection} ")


def test_mysqladmin(daemon, tool):
    admin = tool("mysqladmin")
    assert "is alive" in output(*admin, "ping")
    assert re.match(r"Uptime: \d+  Threads: [1-9]\d*  Questions: [1-9]", output(*admin, "status"))
    assert "8.0.40-pinbad" in output(*admin, "version")
    assert "max_allowed_packet" in output(*admin, "variables")
    assert "Threads_connected" in output(*admin, "extended-status")
    victim = daemon.connect()
    assert re.search(rf"\| {victim.thread_id()} +\| root", output(*admin, "processlist"))
    output(*admin, "kill", victim.thread_id())
    assert refusal(rows, victim, "SELECT 1") in (2006, 2013)


def test_a_dump_of_the_definitions_loads_into_another_daemon(daemon, start_daemon, tool):
    daemon.query("CREATE TABLE by_script (req_count int) ENGINE=PINBA COMMENT='report1:::90'")
    daemon.query(VIEW)
    dump = output(*tool("mysqldump"), "--no-data", "pinba")
    other = start_daemon(env={"MYSQL_ROOT_PASSWORD": PASSWORD})
    output(*tool("mysql", other.port), "pinba", stdin=dump)

    tables = daemon.query("SHOW FULL TABLES")
    assert other.query("SHOW FULL TABLES") == tables
    for name, _ in tables:
        assert other.query(f"SHOW CREATE TABLE {name}") == daemon.query(f"SHOW CREATE TABLE {name}")
    send_samples(other)
    for table in ("by_script", "busy"):
        wait_for(lambda: other.query(f"SELECT req_count FROM {table} ORDER BY 1"), [(1,), (3,)])


def test_mycli(daemon, tmp_path):
    mycli = [program("mycli"), "--host", HOST, "--port", daemon.port, "--user", "root", "--password", PASSWORD, "pinba"]
    env = {"HOME": str(tmp_path)}
    (tmp_path / ".myclirc").write_text("[main]\nenable_pager = False\n")
    assert output(*mycli, "-e", TOP, env=env) == TOP_TEXT.replace("\t2\n", "\t2.0\n")
    wait_until(lambda: daemon.counter("Uptime"))  # mycli divides by it.
    with Terminal(mycli, env) as terminal:
        terminal.expect("pinba>")
        terminal.type("status\r")
        assert "8.0.40-pinbad" in terminal.expect("Queries per second avg")
    assert "Traceback" not in (tmp_path / ".mycli.log").read_text()


def test_php_pdo(daemon):
    expected = {"rows": TOP_ROWS, "error": 1064, "after": 1}
    seen = json.loads(output(program("php"), PROGRAMS / "pdo.php", daemon.port, PASSWORD))
    assert seen == {"emulated": expected, "native": expected}


def test_a_client_that_compresses_is_told_not_to(daemon, tool):
    assert output(*tool("mysql"), "--compress", "pinba", "-e", TOP) == TOP_TEXT  # It asks, and then does not.
    for statement in ("SELECT 1", "SELECT 1" + " + 1" * 100):  # Only the longer one is really deflated.
        script = f"""$db = new PDO('mysql:host={HOST};port={daemon.port}', 'root', '{PASSWORD}',
                                   [PDO::MYSQL_ATTR_COMPRESS => true]);
                     try {{ $db->query('{statement}'); }}
                     catch (PDOException $error) {{ echo $error->errorInfo[2]; }}"""
        assert output(program("php"), "-r", script) == NO_COMPRESSION


@pytest.mark.heavy
def test_connector_python(daemon):
    python = installed("connector-python/bin/python")
    seen = json.loads(output(python, PROGRAMS / "connector.py", daemon.port, PASSWORD))
    assert seen == {"pure": [TOP_ROWS] * 2, "extension": [TOP_ROWS] * 2, "pure, compressing": NO_COMPRESSION,
                    "extension, compressing": [TOP_ROWS] * 2}


def test_php_mysqli(daemon):
    assert json.loads(output(program("php"), PROGRAMS / "mysqli.php", daemon.port, PASSWORD)) == {
        "first": TOP_ROWS[:1], "rows": TOP_ROWS, "long": 50001, "multi": ["1", None, "2"], "stat": "Uptime",
        "reused": [True, "+00:00"]}


def test_pymysql_gets_true_types(daemon):
    connection = daemon.connect(autocommit=False, client_flag=CLIENT.MULTI_STATEMENTS)
    cursor = connection.cursor()
    cursor.execute("SELECT 1, 7 / 2, %s, 'é', NULL, FROM_UNIXTIME(1772366405), DATE('2026-03-01'); SELECT 2", [0.5])
    assert [(type(value), value) for value in cursor.fetchone()] == [(type(value), value) for value in (
        1, decimal.Decimal("3.5"), 0.5, "é", None, datetime.datetime(2026, 3, 1, 12, 0, 5), datetime.date(2026, 3, 1))]
    assert cursor.nextset() and cursor.fetchall() == ((2,),)
    connection.commit()
    assert not connection.get_autocommit()


def test_what_drivers_and_grafana_send_before_the_first_query(daemon):
    daemon.query("SET sql_mode = (SELECT CONCAT(@@sql_mode, ',STRICT_TRANS_TABLES')), time_zone = '+02:00', NAMES utf8")
    assert daemon.query("SELECT @@sql_mode, @@time_zone") == [("STRICT_TRANS_TABLES", "+02:00")]
    listed = "SELECT TABLE_SCHEMA, TABLE_NAME FROM information_schema.tables WHERE TABLE_TYPE != 'SYSTEM VIEW'"
    assert daemon.query(listed) == [("pinba", name) for name, in daemon.query("SHOW TABLES")]


def test_a_latin1_client(daemon):
    connection = daemon.connect(charset="latin1")
    assert rows(connection, "SELECT UPPER('é€'), CHAR_LENGTH('é€')") == [("É€", 2)]
    assert rows(connection, TOP)[1][0] == "/?????????.php"


def test_a_row_past_16_mib(daemon):
    for length in (0xFFFFFF - 6, 0xFFFFFF - 5, 0xFFFFFF - 4, 40_000_000):  # The second fills one frame exactly.
        [(text, nothing)] = daemon.query(f"SELECT REPEAT('x', {length}), NULL")
        assert (len(text), text.count("x"), nothing) == (length, length, None)


def test_sqlalchemy_reflects_every_table(daemon):
    daemon.query(VIEW)
    engine = sqlalchemy.create_engine(f"mysql+pymysql://root:{PASSWORD}@{HOST}:{daemon.port}/pinba")
    metadata = sqlalchemy.MetaData()
    metadata.reflect(engine, views=True)
    assert set(metadata.tables) == {name for name, in daemon.query("SHOW TABLES")}
    for name, table in metadata.tables.items():
        assert table.columns.keys() == [column[0] for column in daemon.query(f"DESCRIBE {name}")], name
    report = metadata.tables["report_by_script_name"].c
    select = sqlalchemy.select(report.script_name, report.req_count).order_by(report.req_count).offset(1)
    with engine.connect() as connection:
        assert connection.execute(select).all() == [("/index.php", 3)]
    engine.dispose()


@pytest.mark.heavy
@pytest.mark.parametrize("options", ["useServerPrepStmts=false",
                                     "useServerPrepStmts=true&useSsl=true&trustServerCertificate=true"])
def test_mariadb_jdbc(daemon, options):
    url = f"jdbc:mariadb://{HOST}:{daemon.port}/pinba?user=root&password={PASSWORD}&{options}"
    seen = output(program("java"), "-cp", "/usr/share/java/mariadb-java-client.jar", PROGRAMS / "Jdbc.java", url)
    assert seen.splitlines() == ["/index.php 3 0.75", f"{GREEK} 1 2.0", "2026-03-02 12:00:05.0", "rows 1",
                                 "request TABLE", "req_time DOUBLE", "valid true"]


@pytest.mark.heavy
def test_node_mysql2(daemon):
    env = {"NODE_PATH": str(installed("node/node_modules"))}
    assert json.loads(output(program("node"), PROGRAMS / "mysql2.js", daemon.port, PASSWORD, env=env)) == {
        "text": TOP_ROWS, "binary": TOP_ROWS, "values": [["2026-03-02T12:00:05.000Z", None, "3.5000"]],
        "database": [["information_schema"]]}


@pytest.mark.heavy
def test_go_sql_driver_with_grafanas_settings(daemon, tmp_path):
    send_many(daemon)
    dsn = (f"root:{PASSWORD}@tcp({HOST}:{daemon.port})/pinba?collation=utf8mb4_unicode_ci&parseTime=true&loc=UTC"
           "&allowNativePasswords=true&tls=skip-verify&time_zone=%27%2B00%3A00%27")
    env = {"GO111MODULE": "off", "GOPATH": "/usr/share/gocode", "GOCACHE": str(tmp_path), "CGO_ENABLED": "0"}
    result = ["VARCHAR BIGINT DOUBLE DATETIME ", "/index.php 603 150.75 2026-03-01T12:00:05Z",
              f"{GREEK} 1 2 2026-03-01T12:00:05Z"]
    seen = output(program("go"), "run", PROGRAMS / "driver.go", dsn, ENDLESS_QUERY, env=env)
    assert seen.splitlines() == [*result, *result, "true context deadline exceeded"]
    wait_for(lambda: running(daemon, ENDLESS_QUERY), [], deadline=20)


@pytest.mark.heavy
def test_mariadb_copies_from_pinbad_through_federated_tables(start_daemon, tmp_path_factory):
    """The steps that docs/clients.md gives for Pinboard."""
    daemon = start_daemon(f"--account=pinboard:read-only:password:{PASSWORD}")
    daemon.query("CREATE TABLE ipm_report2 (req_count int) ENGINE=PINBA COMMENT='report2:::90,95,99'")
    send_samples(daemon)
    with running_mariadb(tmp_path_factory.mktemp("mariadb")) as mariadb:
        local = mariadb.connect(sql_mode="STRICT_ALL_TABLES")
        for statement in (
            "INSTALL SONAME 'ha_federatedx'", "CREATE DATABASE pinba", "USE pinba",
            f"""CREATE SERVER pinbad FOREIGN DATA WRAPPER mysql
                OPTIONS (HOST '{HOST}', PORT {daemon.port}, DATABASE 'pinba',
                         USER 'pinboard', PASSWORD '{PASSWORD}')""",
            *(f"CREATE TABLE {name} ENGINE=FEDERATED CONNECTION='pinbad'"
              for name in ("request", "timer", "timertag", "tag", "ipm_report2")),
            """CREATE TABLE keyed (server_name varchar(64), hostname varchar(32), req_time float,
                                   KEY (server_name, hostname)) ENGINE=FEDERATED CONNECTION='pinbad/request'""",
            "CREATE TABLE history (script varchar(128), requests int, slowest float)",
            "BEGIN",
            """INSERT INTO history SELECT script_name, COUNT(*),
                   (SELECT req_time FROM request r WHERE r.script_name = o.script_name ORDER BY req_time DESC LIMIT 1)
               FROM request o GROUP BY script_name""",
            "COMMIT",
        ):
            rows(local, statement)
        assert rows(local, "SELECT * FROM history ORDER BY requests") == [(GREEK, 1, 2), ("/index.php", 3, 0.25)]
        assert rows(local, "SELECT req_count FROM ipm_report2") == [(4,)]
        assert rows(local, "SELECT SUM(req_time) FROM keyed WHERE server_name = 'example.com'") == [(2.75,)]

        daemon.send([Request(script="/timed.php", timers=[Timer({"group": "db"}, 0.5)])])
        join = """SELECT r.script_name, t.value, g.name, tt.value FROM timer t JOIN request r ON r.id = t.request_id
                  JOIN timertag tt ON tt.timer_id = t.id JOIN tag g ON g.id = tt.tag_id"""
        wait_for(lambda: rows(local, join), [("/timed.php", 0.5, "group", "db")])
