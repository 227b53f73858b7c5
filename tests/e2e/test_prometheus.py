"""The HTTP port: /metrics, /healthz, and clients that misbehave."""

import gzip
import http.client
import json
import re
import resource
import socket
import subprocess
from urllib.parse import urlencode

import pytest
from pytest import approx

import traffic
from harness import BINARY, DEADLINE, HOST, ROOT, Process, free_port, program, wait_for, wait_until
from wire import Request, Timer

REQUESTS = traffic.mixed(300)


def get(port, path, method="GET", headers=None):
    connection = http.client.HTTPConnection(HOST, port, timeout=DEADLINE)
    try:
        connection.request(method, path, headers=headers or {})
        response = connection.getresponse()
        return response.status, response.read()
    finally:
        connection.close()


def samples(daemon, metric):
    """From the label values, in their order, to the number."""
    status, page = get(daemon.http_port, "/metrics")
    assert status == 200
    found = re.findall(rf"^{metric}(?:{{(.*)}})? (\S+)$", page.decode(), re.M)
    series = {tuple(json.loads(text, strict=False) for text in re.findall(r'"(?:[^"\\]|\\.)*"', labels)): float(number)
              for labels, number in found}
    assert len(series) == len(found)
    return series


def exchange(port, data):
    with socket.create_connection((HOST, port), DEADLINE) as client:
        client.sendall(data)
        return client.makefile("rb").read()


@pytest.fixture
def serve(start_daemon):
    def start(*flags, **options):
        port = free_port()
        daemon = start_daemon(f"--http-port={port}", *flags, **options)
        daemon.http_port = port
        wait_until(lambda: get(port, "/healthz")[0] == 200)
        return daemon

    return start


def test_counters_rise_by_what_was_sent_and_outlast_the_window(serve):
    daemon = serve("--pinba-stats-history=1")
    for scrape in (1, 2):
        daemon.send([Request(timers=[Timer({"group": "db"}, 0.5, hits=2)])] * 100)
        wait_for(lambda: samples(daemon, "pinba_script_requests_total"), {("/index.php",): 100 * scrape})
        wait_for(lambda: daemon.query("SELECT * FROM report_by_script_name"), [])
    daemon.query("DELETE FROM request")
    assert samples(daemon, "pinba_script_requests_total") == {("/index.php",): 200}
    assert samples(daemon, "pinba_timer_hits_total") == {("group=db",): 400}
    assert samples(daemon, "pinba_timer_duration_seconds_bucket")["group=db", "0.25"] == 400
    assert samples(daemon, "pinbad_datagrams_accepted_total") == {(): 200}
    assert samples(daemon, "pinbad_sql_open_connections")[()] >= 1


def test_histograms_and_sums_are_exact_and_names_arrive_unchanged(serve):
    daemon = serve("--prometheus-buckets=0.125,0.5")
    daemon.send(REQUESTS)
    by_script = {(script,): [r for r in REQUESTS if r.script == script] for script in traffic.SCRIPTS}
    wait_for(lambda: samples(daemon, "pinba_script_duration_seconds_count"), {k: len(v) for k, v in by_script.items()})
    assert samples(daemon, "pinba_script_duration_seconds_bucket") == {
        (*key, bound): sum(r.time <= float(bound) for r in group)
        for key, group in by_script.items() for bound in ("0.125", "0.5", "+Inf")}
    for metric, total in [("duration_seconds_sum", lambda group: sum(r.time for r in group)),
                          ("cpu_user_seconds_total", lambda group: sum(r.utime for r in group)),
                          ("response_bytes_total", lambda group: sum(r.size for r in group)),
                          ("errors_total", traffic.errors)]:
        assert samples(daemon, f"pinba_script_{metric}") == approx({k: total(v) for k, v in by_script.items()})


def test_keys_past_the_cap_are_counted_together(serve):
    daemon = serve("--prometheus-keys-max=10")
    daemon.send(Request(f"/{number}") for number in range(100))
    counts = wait_until(lambda: samples(daemon, "pinba_script_requests_total"), lambda c: sum(c.values()) == 100)
    assert len(counts) <= 11 and counts["__other__",] >= 90
    overflowed = samples(daemon, "pinbad_prometheus_report_overflowed")
    assert (overflowed["script",], overflowed["host",]) == (1, 0)


def test_a_new_script_takes_the_place_of_one_that_has_been_idle(serve):
    daemon = serve("--prometheus-keys-max=10", "--pinba-stats-history=1")
    daemon.send(Request(f"/junk/{number}") for number in range(20))

    def errors_after_one_more():
        daemon.send([Request("/new", status=500)])
        return samples(daemon, "pinba_script_errors_total")

    assert len(wait_until(errors_after_one_more, lambda errors: ("/new",) in errors)) == 11


def test_a_report_follows_its_table_and_counts_nothing_twice(serve):
    create = "CREATE MATERIALIZED VIEW calls AS SELECT TAG('db') AS `DB name`, COUNT(*) FROM timers GROUP BY 1"
    request = Request(timers=[Timer({"db": "one"}, 0.5), Timer({"db": ""}, 0.5), Timer({"other": "x"}, 0.5)])
    daemon = serve("--prometheus-reports=calls")
    assert samples(daemon, "pinbad_prometheus_report_up") == {("calls",): 0}
    assert "calls is not exported" in daemon.log()

    daemon.query(create)
    daemon.send([request] * 5)
    wait_for(lambda: samples(daemon, "pinba_calls_hits_total"), {("one",): 5, ("",): 10})
    assert b'pinba_calls_hits_total{db_name="one"} 5' in get(daemon.http_port, "/metrics")[1]

    daemon.query("DROP VIEW calls")
    assert samples(daemon, "pinba_calls_hits_total") == {}
    daemon.query(create)
    assert samples(daemon, "pinbad_prometheus_report_up") == {("calls",): 1}
    daemon.send([request])
    wait_for(lambda: samples(daemon, "pinba_calls_hits_total"), {("one",): 1, ("",): 2})


def test_other_requests_get_the_status_that_fits(serve):
    port = serve().http_port
    assert get(port, "/healthz?probe=1") == (200, b"ok\n")
    assert get(port, "/")[0] == 404
    assert get(port, "/metrics", "POST")[0] == 405
    assert exchange(port, b"HEAD /metrics HTTP/1.0\r\n\r\n").endswith(b"\r\n\r\n")
    assert b"pinbad_build_info" in gzip.decompress(get(port, "/metrics", headers={"Accept-Encoding": "br, gzip"})[1])
    assert b"pinbad_build_info" in get(port, "/metrics", headers={"Accept-Encoding": "gzip;q=0"})[1]
    assert exchange(port, b"\x16\x03\x01 hello\r\n\r\n").startswith(b"HTTP/1.1 400 ")
    assert exchange(port, b"GET / HTTP/1.1\r\nX: " + b"x" * 1_000_000).startswith(b"HTTP/1.1 431 ")


def test_a_client_that_never_finishes_its_request_is_closed(serve):
    daemon = serve("--http-timeout=1")
    assert exchange(daemon.http_port, b"GET /metrics HT") == b""
    assert daemon.counter("Pinba_http_connections_refused_timeout") >= 1


def test_idle_connections_do_not_keep_a_scraper_out(serve, cleanup):
    daemon = serve("--http-timeout=3600")
    for _ in range(200):
        cleanup.enter_context(socket.create_connection((HOST, daemon.http_port), DEADLINE))
    assert samples(daemon, "pinbad_http_connections_refused_total")["crowded_out",] >= 200 - 32


def test_clients_that_do_not_read_are_closed_when_their_responses_fill_memory(serve, cleanup):
    daemon = serve("--http-timeout=3600", "--prometheus-keys-max=1500")
    daemon.send(Request(f"/{number}/" + "x" * 1000) for number in range(1500))
    series = wait_until(lambda: samples(daemon, "pinba_script_requests_total"), lambda found: len(found) == 1500)
    assert {len(script) for script, in series} == {256}
    for _ in range(4):
        client = cleanup.enter_context(socket.create_connection((HOST, daemon.http_port), DEADLINE))
        client.sendall(b"GET /metrics HTTP/1.1\r\n\r\n")
    wait_until(lambda: daemon.counter("Pinba_http_connections_refused_crowded_out") >= 2)
    assert len(samples(daemon, "pinba_script_requests_total")) == 1500


def test_the_port_recovers_from_running_out_of_descriptors(serve):
    daemon = serve()
    usual = resource.prlimit(daemon.pid, resource.RLIMIT_NOFILE)
    resource.prlimit(daemon.pid, resource.RLIMIT_NOFILE, (3, usual[1]))
    with socket.create_connection((HOST, daemon.http_port), DEADLINE) as client:
        client.sendall(b"GET /healthz HTTP/1.1\r\n\r\n")
        wait_until(lambda: "cannot accept an HTTP connection" in daemon.log())
        resource.prlimit(daemon.pid, resource.RLIMIT_NOFILE, usual)
        assert client.recv(100).startswith(b"HTTP/1.1 200 ")
    assert daemon.log().count("cannot accept an HTTP connection") == 1


def test_a_port_in_use_stops_the_start_with_a_clear_message():
    with socket.create_server((HOST, free_port())) as taken:
        run = subprocess.run([BINARY, f"--port={free_port()}", f"--pinba-address={HOST}", f"--pinba-port={free_port()}",
                              f"--http-port={taken.getsockname()[1]}"],
                             capture_output=True, text=True, timeout=DEADLINE)
    assert run.returncode > 0 and "in use" in run.stderr and "http_port" in run.stderr


@pytest.mark.heavy
def test_promtool_accepts_the_metrics_and_the_shipped_rules(serve, cleanup):
    silent = cleanup.enter_context(socket.create_server((HOST, 0)))
    daemon = serve(f"--clickhouse-url=http://{HOST}:{silent.getsockname()[1]}", "--clickhouse-flush-timeout=1")
    daemon.send(REQUESTS)
    wait_until(lambda: samples(daemon, "pinba_timer_hits_total"))
    page = get(daemon.http_port, "/metrics")[1]
    subprocess.run([program("promtool"), "check", "metrics"], input=page, check=True)
    subprocess.run([program("promtool"), "check", "config", ROOT / "conf/prometheus/prometheus.yml"], check=True)
    subprocess.run([program("promtool"), "test", "rules", ROOT / "tests/e2e/alerts_test.yml"], check=True)
    alerts = (ROOT / "conf/prometheus/alerts.yml").read_text()
    for metric in re.findall(r"pinbad?_\w+_(?:total|up|bucket|overflowed)", alerts):
        assert re.search(rf"^{metric}[{{ ]", page.decode(), re.M), f"the alerts use {metric}, which is not exported"


@pytest.mark.heavy
def test_prometheus_scrapes_with_the_shipped_configuration(serve, cleanup, tmp_path):
    daemon = serve()
    config = (ROOT / "conf/prometheus/prometheus.yml").read_text()
    (tmp_path / "prometheus.yml").write_text(config.replace("9102", str(daemon.http_port)).replace("15s", "2s"))
    port = free_port()
    prometheus = Process([program("prometheus"), f"--config.file={tmp_path}/prometheus.yml",
                          f"--storage.tsdb.path={tmp_path}/data", f"--web.listen-address={HOST}:{port}"],
                         tmp_path / "log")
    (tmp_path / "alerts.yml").symlink_to(ROOT / "conf/prometheus/alerts.yml")
    prometheus.start()
    cleanup.callback(prometheus.stop)
    wait_until(lambda: "ready to receive web requests" in prometheus.log())

    def by_script(expression):
        result = json.loads(get(port, "/api/v1/query?" + urlencode({"query": expression}))[1])["data"]["result"]
        return {series["metric"]["script_name"]: float(series["value"][1]) for series in result}

    daemon.send([*REQUESTS, *[Request("/steady", time=0.375)] * 10])
    wait_for(lambda: by_script("pinba_script_requests_total"),
             {"/steady": 10, **{script: sum(r.script == script for r in REQUESTS) for script in traffic.SCRIPTS}})
    assert by_script("histogram_quantile(0.5, pinba_script_duration_seconds_bucket)")["/steady"] == 0.375
