"""Ingest, queries, DDL, KILL, reloads, scrapes and the stop, all at once. Meant above all for the TSan build."""

import http.client
import itertools
import os
import random
import signal
import socket
import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import pymysql
import pytest

from harness import DEADLINE, HOST, free_port, wait_until
from wire import Request, Timer, encode

ROUNDS = 25  # Of every activity, before the stop.
NO_SUCH_TABLE, NO_SUCH_CONNECTION, INTERRUPTED, OUT_OF_MEMORY = 1146, 1094, 1317, 1037

QUERIES = [
    "SELECT * FROM info",
    "SELECT * FROM report_by_script_name ORDER BY req_time_total DESC LIMIT 5",
    "SELECT * FROM report_by_hostname_and_script",
    "SELECT script_name, PERCENTILE(req_time_histogram, 95) FROM timeline_by_script_name GROUP BY 1",
    "SELECT TAG('group'), SUM(value) FROM timers GROUP BY 1",
    "SELECT COUNT(*) FROM request r JOIN timer t ON t.request_id = r.id JOIN timertag g ON g.timer_id = t.id",
    "SELECT * FROM slow_requests",
    "SELECT * FROM regressions",
    "SELECT * FROM senders, tags_seen",
    "SELECT * FROM active_reports",
    "SELECT * FROM fleeting",
    "SELECT * FROM fleeting_view",
    "SELECT COUNT(*) FROM information_schema.columns",
    "SHOW STATUS",
    "SHOW VARIABLES",
    "SHOW PROCESSLIST",
]

DEFINITIONS = [
    "CREATE TABLE draft ENGINE=PINBA COMMENT='tag_report:group::50,99'",
    "RENAME TABLE draft TO fleeting",
    "CREATE MATERIALIZED VIEW fleeting_view AS SELECT hostname, COUNT(*) AS n FROM requests GROUP BY 1",
    "SELECT * FROM fleeting, fleeting_view LIMIT 1",
    "DROP TABLE fleeting",
    "DROP VIEW fleeting_view",
    "DELETE FROM request",
]


def run(connection, sql, allowed=()):
    try:
        connection.cursor().execute(sql)
    except pymysql.MySQLError as error:
        if error.args[0] not in allowed:
            raise AssertionError(sql) from error


class Race:
    """Each activity is a generator that yields after every round."""

    def __init__(self, daemon, http_port, config, refusals):
        self.daemon, self.http_port, self.config = daemon, http_port, config
        self.refusals = refusals  # Errors that any statement may get.
        self.rounds = Counter()
        self.stopping = threading.Event()
        self.stopped = threading.Event()
        self.victim = 0

    def drive(self, name, activity):
        try:
            for _ in activity:
                self.rounds[name] += 1
                if self.stopped.wait(0.005):
                    return
        except (AssertionError, OSError, pymysql.MySQLError, http.client.HTTPException):
            if not self.stopping.is_set():
                raise

    def send_bulk(self):
        """Ever-new long names, which soon fill the pool's blocks and the reports' memory."""
        connection = self.daemon.connect()
        for number in itertools.count():
            with socket.socket(type=socket.SOCK_DGRAM) as sender:
                timers = [Timer({"group": f"{number}-{i}-" + "x" * 900}, 0.01) for i in range(60)]
                sender.sendto(encode(Request(script=f"/bulk/{number}", timers=timers)), (HOST, self.daemon.udp_port))
            if number % 3 == 0:  # Waits for the builder, which a sanitized build would leave ever further behind.
                run(connection, "SELECT * FROM info", self.refusals)
            yield self.stopped.wait(0.02)

    def sleep_on_rows(self):
        connection = self.daemon.connect()
        for table in itertools.cycle(["timers", "timeline_by_timer", "slow_requests"]):
            yield run(connection, f"SELECT SLEEP(0.1), t.* FROM {table} t LIMIT 2", self.refusals)

    def send(self, seed):
        choose = random.Random(seed).randrange
        while True:
            with socket.socket(type=socket.SOCK_DGRAM) as sender:  # A new source port may reach another shard.
                for _ in range(5):
                    request = Request(script=f"/page/{choose(40)}", host=f"web{choose(3)}", time=choose(1000) / 1000,
                                      tags={"release": "a"}, timers=[Timer({"group": f"g{choose(5)}"}, 0.01)] * 3)
                    sender.sendto(encode(request), (HOST, self.daemon.udp_port))
                sender.sendto(b"junk", (HOST, self.daemon.udp_port))
            yield
            self.stopped.wait(0.1)  # Within what a sanitized build can count on a busy machine.

    def query(self, seed):
        connection = self.daemon.connect()
        for sql in itertools.cycle(random.Random(seed).sample(QUERIES, len(QUERIES))):
            yield run(connection, sql, [NO_SUCH_TABLE, *self.refusals])

    def define(self):
        connection = self.daemon.connect()
        for sql in itertools.cycle(DEFINITIONS):
            yield run(connection, sql, self.refusals)

    def be_killed(self):
        watcher = self.daemon.connect().cursor()
        while True:
            # One at a time: a slow build could not end queries as fast as this begins them.
            wait_until(lambda: not watcher.execute("SELECT 1 FROM information_schema.processlist WHERE id = %s",
                                                   [self.victim]))
            connection = self.daemon.connect()
            self.victim = connection.thread_id()
            yield run(connection, "SELECT SUM(a.req_time * b.req_time) FROM request a, request b",
                      [INTERRUPTED, pymysql.constants.CR.CR_SERVER_LOST, pymysql.constants.CR.CR_SERVER_GONE_ERROR,
                       *self.refusals])
            if connection.open:
                connection.close()

    def kill(self):
        connection = self.daemon.connect()
        for kind in itertools.cycle(["QUERY", "QUERY", "CONNECTION"]):
            yield run(connection, f"KILL {kind} {self.victim}", [NO_SUCH_CONNECTION])

    def reload(self):
        process = self.daemon.process
        for number in itertools.count():
            draft = self.config.with_suffix(".new")
            draft.write_text(f"[pinbad]\npinba_rewrite = /{number % 10}$ -> /n\naccount = u{number}:read-only\n")
            os.replace(draft, self.config)
            yield process.send_signal(signal.SIGHUP)
            self.stopped.wait(0.05)

    def scrape(self):
        for path in itertools.cycle(["/metrics", "/healthz"]):
            connection = http.client.HTTPConnection(HOST, self.http_port, timeout=DEADLINE)
            connection.request("GET", path)
            assert connection.getresponse().read()
            yield connection.close()


@pytest.mark.parametrize("how, short_of_memory", [(signal.SIGTERM, False), (signal.SIGINT, True)])
def test_everything_at_once(start_daemon, tmp_path, how, short_of_memory):
    http_port, config = free_port(), tmp_path / "pinbad.conf"
    config.write_text("")
    # Short windows and a small pool, so that slices expire and requests are evicted meanwhile. Nothing listens on the
    # exporter's port, so it keeps retrying.
    daemon = start_daemon(f"--defaults-file={config}", f"--http-port={http_port}", "--pinba-threads=3",
                          "--pinba-builder-threads=3",
                          "--pinba-stats-history=2", "--pinba-request-pool-size=300", "--pinba-timeline-step=1",
                          "--pinba-timeline-history=2", "--pinba-timeline-coarse-step=2",
                          f"--clickhouse-url=http://{HOST}:{free_port()}", "--clickhouse-flush-timeout=0.2",
                          *(["--pinba-pool-memory=1M", "--pinba-report-memory=1M", "--query-memory=4M"]
                            if short_of_memory else []))
    race = Race(daemon, http_port, config, [INTERRUPTED, OUT_OF_MEMORY] if short_of_memory else [])
    activities = {"send": race.send(1), "send more": race.send(2), "query": race.query(3), "query more": race.query(4),
                  "define": race.define(), "be killed": race.be_killed(), "kill": race.kill(), "reload": race.reload(),
                  "scrape": race.scrape()}
    if short_of_memory:
        activities |= {"send bulk": race.send_bulk(), "sleep": race.sleep_on_rows()}

    with ThreadPoolExecutor(len(activities)) as threads:
        futures = [threads.submit(race.drive, name, activity) for name, activity in activities.items()]
        try:
            wait_until(lambda: any(future.done() for future in futures)
                       or (min(race.rounds[name] for name in activities) >= ROUNDS and daemon.counter("Uptime") >= 4),
                       deadline=5 * DEADLINE)
            assert daemon.counter("Pinba_datagrams_accepted") > 0
            if short_of_memory:
                wait_until(lambda: daemon.counter("Pinba_received_bytes") > 2 * daemon.counter("Pinba_pool_bytes_max"))
                assert daemon.counter("Pinba_report_overflow_events") > 0
        finally:
            race.stopping.set()
            try:
                daemon.stop(how)
            finally:
                race.stopped.set()
    for future in futures:
        future.result()
    assert "reload failed" not in daemon.log()
