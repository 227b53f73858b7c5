"""pinbad replay, on files as people have them."""

import gzip
import json
import lzma
import os
import pty
import random
import re
import signal
import subprocess
import time
import urllib.request
from datetime import datetime, timedelta, timezone
from zoneinfo import ZoneInfo

import pymysql
import pytest

from harness import BINARY, DEADLINE, HOST, Process, free_port, wait_until

START = 1_774_744_200  # 2026-03-29 00:30 UTC, half an hour before Europe's summer time.
FORMAT = ('--access-log-format=$remote_addr - $remote_user [$time_local] "$request" $status $body_bytes_sent '
          '"$http_referer" "$http_user_agent" $request_time')
STEPS = "SELECT time, req_count, error_count, req_time_total FROM timeline"


def line(second, path="/", status=200, tail=" 0.050", zone=timezone.utc):
    date = datetime.fromtimestamp(START + second, zone).strftime("%d/%b/%Y:%H:%M:%S %z")
    return f'10.0.0.1 - - [{date}] "GET {path} HTTP/1.1" {status} 512 "-" "curl/8"{tail}\n'


def outage(seconds=2400, **more):
    """Ten requests a second. /checkout fails from the 20th minute to the 25th."""
    pages = ["/", "/checkout", "/cart", "/search", "/help"]
    return [line(i // 10, pages[i % 5], 502 if i % 5 == 1 and 1200 <= i // 10 < 1500 else 200, **more)
            for i in range(seconds * 10)]


@pytest.fixture
def write(tmp_path):
    def write_file(name, lines, pack=lambda data: data):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_bytes(pack("".join(lines).encode()))
        return tmp_path / name

    return write_file


def replay(*arguments, status=0, env=(), **options):
    done = subprocess.run([BINARY, "replay", *arguments], capture_output=True, text=True, timeout=DEADLINE,
                          env=os.environ | {"TZ": "UTC"} | dict(env), **options)
    assert done.returncode == status, done.stderr
    return done


def rows(sql, *arguments, **options):
    printed = replay("--json", "--sql", sql, *arguments, **options).stdout
    return [tuple(json.loads(row).values()) for row in printed.splitlines()]


def test_it_says_what_happened(write):
    log = write("access.log", outage())
    said = replay(FORMAT, log).stdout
    assert said.startswith("From 2026-03-29 00:30:00 to 2026-03-29 01:09:59 UTC (40 min).\n"
                           "Read 24,000 lines: 24,000 requests, and 0 skipped.\n\n1 incident:\n")
    assert re.search(r"2026-03-29 .*/checkout .*fail", said)
    assert re.search(r"4 min +20% +50 ms +50 ms +4,800 +600 +/checkout", said)

    [incident] = map(json.loads, replay("--json", FORMAT, log).stdout.splitlines())
    assert (incident["kind"], incident["scope"], incident["started"]) == (
        "errors", "script_name=/checkout", "2026-03-29 00:50:00")
    assert list(incident) == [column[0] for column in rows("SHOW COLUMNS FROM incidents", log)]
    assert replay("--sql=SELECT req_count FROM info; SELECT NOW() AS now", log).stdout == (
        "req_count\n    24000\nnow\n2026-03-29 01:10:00\n")
    assert "nowhere" in replay("--sql=SELECT * FROM nowhere", log, status=1).stderr


def test_files_as_people_have_them_give_the_same_result(write):
    lines = outage()
    clean = rows(STEPS, FORMAT, write("clean.log", lines))
    assert sum(step[1] for step in clean) == len(lines)

    shuffler = random.Random(1)
    late = [each for _, each in sorted((i + shuffler.randrange(3000), each) for i, each in enumerate(lines))]
    rotated = [write("access.log", lines[16000:]), write("access.log.10.gz", lines[:8000], gzip.compress),
               write("access.log.2", lines[8000:16000]), write("access.log.3", [])]
    for files in [
        rotated,
        [*rotated, rotated[0]],
        [write("late.log", late)],
        [write("summer.log", outage(zone=ZoneInfo("Europe/Berlin")))],
        [write("west.log", outage(zone=timezone(-timedelta(hours=3, minutes=30))))],
        [write("windows.log", ["\ufeff", *[each.replace("\n", "\r\n\r\n") for each in lines]])],
        [write("hole.log", ["\0" * 600_000, *lines])],
        [write("unended.log", [*lines[:-1], lines[-1].strip()])],
        [write("wild.log", [*lines[:99], line(86400), *lines[99:], line(9 * 365 * 86400), line(-86400 * 900)])],
    ]:
        assert rows(STEPS, FORMAT, *files) == clean, files
    assert rows(STEPS, FORMAT, "-", input="".join(lines[16000:] + lines[:16000])) == clean

    hosts = [write("web1/access.log", lines[0::2]), write("web2/access.log.1.gz", lines[1::2], gzip.compress)]
    assert rows(STEPS, FORMAT, *hosts) == clean
    assert rows("SELECT hostname, req_count FROM report_by_hostname ORDER BY 1", *hosts) == [
        ("web1", 12000), ("web2", 12000)]


def test_haproxys_dates_are_in_the_local_zone_also_when_summer_time_ends(write):
    start, berlin = 1_792_886_400, ZoneInfo("Europe/Berlin")  # 02:00 for the first time.
    dates = [datetime.fromtimestamp(start + 60 * minute, berlin) for minute in range(120)]
    log = write("haproxy.log", [f"{date:%b %d %T} lb1 haproxy[7]: 10.0.0.1:5 [{date:%d/%b/%Y:%T}.000] web app/a "
                                '0/0/0/1/1 200 5 - - ---- 1/1/0/0/0 0/0 "GET / HTTP/1.1"\n' for date in dates])
    assert replay(log, env={"TZ": "Europe/Berlin"}).stdout.startswith("From 2026-10-25 00:00:00 to 2026-10-25 01:59:00")


def test_a_bad_line_costs_only_itself(write):
    lines = [line(0), "\x1b[2J\n", line(1), "x" * 700_000 + "\n", "\n", line(2), line(86400 * 900), line(3),
             line(4)[:-12]]
    log = write("access.log", lines)
    said = replay(FORMAT, log).stdout
    assert "Read 8 lines: 4 requests, and 4 skipped." in said
    for number, reason in [(2, "no known format"), (4, "longer than"), (7, "far from"), (9, "ends in the middle")]:
        assert re.search(f"Skipped 1 line: .*{reason}.*\n  At {log}:{number}\n", said)
    assert f"{log}:2" in replay("--json", log).stderr

    cut = write("cut.gz", outage(), lambda data: gzip.compress(data)[:-2000])
    assert re.search(r"Read [\d,]{6} lines(.*\n)+.*cut.gz could be read only up to line \d+", replay(cut).stdout)


def test_a_log_without_times_gives_rates_and_errors(write):
    log = write("access.log", outage(tail=""))
    said = replay(log).stdout
    assert "times are missing from 24,000 lines" in said and re.search(r"1 incident:\n.*/checkout", said)
    assert rows("SELECT SUM(req_count), SUM(error_count), SUM(timed_count), MAX(p95) FROM timeline", log) == [
        (24000, 600, 0, None)]


def test_unread_fields_come_with_the_setting_that_reads_them(write):
    log = write("access.log", outage(10))
    [setting] = re.findall(r"--access-log-format='(.*)'", replay(log).stdout)
    assert f"--access-log-format={setting}" == FORMAT
    pasted = write("pinbad.conf", [f"[pinbad]\naccess_log_format = log_format timed '{setting}';\n"])
    assert rows("SELECT MAX(req_time) FROM requests", "--defaults-file", pasted, log) == [(0.05,)]


def test_what_cannot_be_read_is_an_error_that_says_why(write, tmp_path):
    good = write("access.log", [line(0)])
    for arguments, cause in [
        ([good, write("error.log", ["\n", "2026/03/29 [error] \x1b oops\n"])],
         r"Line 2 is: 2026/03/29 [error] \x1B oops"),
        ([write("log.xz", [line(0)], lzma.compress)], "xzcat"),
        ([write("wide.log", [line(0)], lambda data: data.decode().encode("utf-16"))], "UTF-16"),
        ([write("undated.log", ['{"time": 1}\n'])], "timestamp"),
        ([write("empty.log", [])], "empty"),
        ([good, tmp_path / "missing.log"], "missing.log: No such file"),
        ([tmp_path], "is a directory"),
        ([], "usage"),
        (["--jsn", good, good], "unknown setting"),
        (["--access-log-format=combined", good], "$request"),
    ]:
        done = replay(*arguments, status=1)
        assert cause in done.stderr and done.stdout == ""


def test_a_terminal_gets_a_progress_bar_and_ctrl_c_leaves_nothing(tmp_path, cleanup):
    terminal, stderr = pty.openpty()
    cleanup.callback(os.close, terminal)
    with subprocess.Popen([BINARY, "replay", "-"], stdin=subprocess.PIPE, stderr=stderr,
                          env=os.environ | {"TMPDIR": str(tmp_path)}) as process:
        os.close(stderr)
        process.stdin.write("".join(outage()).encode())
        process.stdin.flush()
        assert b"Reading" in os.read(terminal, 1000)
        assert list(tmp_path.iterdir())
        process.send_signal(signal.SIGINT)
        assert process.wait(DEADLINE) == 130
    assert not list(tmp_path.iterdir())


def test_it_serves_sql_and_the_page_with_the_clock_stopped(write, tmp_path, cleanup):
    port = free_port()
    server = Process([str(BINARY), "replay", "--serve", f"--port={port}", f"--web-port={free_port()}",
                      "--query-time-max=1", str(write("access.log", outage()))], tmp_path / "replay.log")
    server.start()
    cleanup.callback(lambda: server.process and server.stop())
    address, key = wait_until(lambda: re.search(rf"open (http\S+/)(\?key=\w+)#/\?from={START}&to={START + 2400}\n",
                                                server.log())).groups()
    assert "1 incident" in server.log()

    cursor = pymysql.connect(host=HOST, port=port, user="root", database="pinba").cursor()
    cursor.execute("SELECT SLEEP(0.01)")
    cursor.execute("SELECT UNIX_TIMESTAMP(), COUNT(*) FROM incidents")
    assert cursor.fetchall() == ((START + 2400, 1),)
    asked = urllib.request.Request(f"{address}query{key}", b'{"sql": "SELECT SUM(req_count) FROM timeline"}',
                                   {"Content-Type": "application/json"})
    with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(asked, timeout=DEADLINE) as answer:
        assert json.load(answer)["rows"] == [[24000]]
    assert server.stop(signal.SIGINT) == 0


def test_the_whole_period_is_kept(write):
    log = write("access.log", [line(600 * i, status=200 if i else 500) for i in range(12 * 144)])
    for table in ["timeline", "timeline_by_script_name", "report_by_script_name"]:
        assert rows(f"SELECT SUM(req_count) FROM {table}", log) == [(12 * 144,)]
    assert rows("SELECT DATE(time) FROM timeline WHERE error_count > 0", log) == [("2026-03-29",)]
    view = "CREATE MATERIALIZED VIEW v AS SELECT COUNT(*) AS n FROM requests; SELECT n FROM v"
    assert rows(view, log) == [(12 * 144,)]


def test_the_summary_has_the_whole_period_whatever_the_window_of_reports(write):
    log = write("access.log", outage() + [line(600 * i, "/help") for i in range(4, 3 * 144)])
    said = replay(FORMAT, "--pinba-stats-history=60", log).stdout
    assert re.search(r"2026-03-29 .*/checkout .*fail", said) and re.search(r"4,800 +600 +/checkout", said)


def test_a_log_with_ever_new_names_gets_its_summary(write):
    log = write("routes.log", [json.dumps({"timestamp": START + i // 50, "time": 0.1,
                                           "route": "/home" if i % 2 else f"/item/x{i}"}) + "\n"
                               for i in range(200_000)])
    said = replay("--query-memory=4M", log).stdout
    assert re.search(r"50% +100 ms +100 ms +100,000 +0 +/home", said) and "__other__" not in said
    said = replay("--pinba-report-memory=16M", log).stdout
    assert re.search(r"100,000 +0 +/home", said) and "so the later ones count as __other__" in said


def test_a_replay_becomes_a_daemons_history(write, start_daemon):
    daemon = start_daemon("--keep-history")
    daemon.query("CREATE MATERIALIZED VIEW failures STEP 1 MINUTE AS SELECT COUNT(*) AS n FROM requests "
                 "WHERE status >= 500")
    keep = [f"--datadir={daemon.datadir}", "--keep-history"]
    days_ago = int(time.time() - START) // 86400 - 3
    shifted = [line(days_ago * 86400 + i // 10, f"/page{i % 5}", 502 if i % 5 == 1 and 12000 <= i < 15000 else 200)
               for i in range(24000)]
    log = write("access.log", shifted)
    assert "in use" in replay(*keep, log, status=1).stderr
    daemon.stop()

    replay(*keep, log)
    files = {path: path.read_bytes() for path in daemon.datadir.rglob("*") if path.is_file()}
    assert "already" in replay(*keep, write("part.log", shifted[:100]), status=1).stderr
    assert {path: path.read_bytes() for path in daemon.datadir.rglob("*") if path.is_file()} == files

    daemon.start()
    assert daemon.query("SELECT SUM(req_count), SUM(error_count) FROM timeline") == [(24000, 600)]
    assert daemon.query("SELECT scope FROM incidents") == [("script_name=/page1",)]
    assert daemon.value("SELECT SUM(n) FROM failures") == 600


def test_a_lock_names_the_database_that_only_late_reports_tell_of(write):
    def report(second, **fields):
        return json.dumps({"timestamp": START + second, "uri": "/", "status": 200, "time": 0.02, **fields}) + "\n"

    def timer(group, seconds):
        return [{"tags": {"group": group}, "time": seconds}]

    answered = [report(i / 10, timers=timer("db", 0.01)) for i in range(9000) if not 4000 <= i < 5500]
    timed_out = [report(i / 10 + 60, status=504, time=60, pinbad_id=f"r{i}", timers=timer("upstream", 60))
                 for i in range(4000, 4900)]
    late = [report(550, time=150, pinbad_id=f"r{i}", timers=timer("db", 150)) for i in range(4000, 4008)]
    logs = write("php.log", answered), write("nginx.log", timed_out), write("late.log", late)
    assert rows("SELECT kind, timer, impact FROM incidents", *logs) == [("errors", "group=db", 900)]
    assert rows("SELECT SUM(req_count) FROM timeline", *logs) == [(8400,)]
