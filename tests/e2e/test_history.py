"""Timelines, the flat raw tables, materialized views, slow requests and rewrite rules, against exact answers."""

import time
from collections import defaultdict
from datetime import timedelta

import pymysql
import pytest
from pytest import approx

import traffic
from harness import wait_for, wait_until
from wire import Request, Timer

REQUESTS = traffic.mixed(1200)


def send(daemon, requests):
    """Returns when they all show."""
    def count():
        return daemon.value("SELECT COALESCE(SUM(req_count), 0) FROM timeline")

    expected = count() + len(requests)
    daemon.send(requests)
    wait_for(count, expected)


def await_next_step(daemon):
    wait_for(lambda: daemon.value("SELECT MAX(time) < NOW() FROM timeline"), 1)


def grouped(items, key):
    groups = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return groups


def tag_text(tags):
    return ",".join(f"{name}={value}" for name, value in sorted(tags.items()))


def test_timelines_keep_each_request_once_while_steps_merge(start_daemon):
    daemon = start_daemon("--pinba-timeline-step=1", "--pinba-timeline-history=2", "--pinba-timeline-coarse-step=2")
    for part in range(4):
        send(daemon, REQUESTS[part::4])
        await_next_step(daemon)
    wait_until(lambda: daemon.value("SELECT MAX(step_seconds) > 1 FROM timeline"))

    fields = {"script_name": "script", "hostname": "host", "server_name": "server", "status": "status"}
    for key, field in fields.items():
        rows = daemon.query(f"""SELECT {key}, SUM(req_count), SUM(error_count), SUM(traffic_total), SUM(req_time_total),
                                       PERCENTILE(req_time_histogram, 95) FROM timeline_by_{key} GROUP BY 1""")
        assert {row[0]: row[1:] for row in rows} == {
            value: (len(group), traffic.errors(group), sum(r.size for r in group), approx(sum(r.time for r in group)),
                    approx(traffic.percentile((r.time for r in group), 95), rel=0.01))
            for value, group in grouped(REQUESTS, lambda request: getattr(request, field)).items()}


def test_the_timer_timeline_counts_hits_and_times_each_one(daemon):
    send(daemon, REQUESTS)
    rows = daemon.query("""SELECT tags, SUM(hit_count), SUM(timer_value), PERCENTILE(timer_histogram, 95)
                           FROM timeline_by_timer GROUP BY 1""")
    assert {row[0]: row[1:] for row in rows} == {
        tags: (sum(t.hits for t in group), approx(sum(t.value for t in group)),
               approx(traffic.percentile((t.value / t.hits for t in group for _ in range(t.hits)), 95), rel=0.01))
        for tags, group in grouped((t for r in REQUESTS for t in r.timers), lambda t: tag_text(t.tags)).items()}


def test_the_timer_timeline_can_be_keyed_by_chosen_tags(start_daemon):
    daemon = start_daemon("--pinba-timeline-timer-tags=group")
    send(daemon, REQUESTS)
    assert daemon.query("SELECT `group`, SUM(req_count) FROM timeline_by_timer GROUP BY 1 ORDER BY 1") == [
        ("cache", len(REQUESTS)), ("mysql", sum(len(request.timers) > 1 for request in REQUESTS))]


def test_the_step_still_filling_has_its_elapsed_time(start_daemon):
    daemon = start_daemon("--pinba-timeline-step=86400", "--pinba-timeline-history=86400",
                          "--pinba-timeline-coarse-step=86400")
    before = time.monotonic()
    send(daemon, [Request()] * 50)
    *_, (count, seconds, rate) = daemon.query("SELECT req_count, step_seconds, req_per_sec FROM timeline ORDER BY time")
    assert 0 < seconds < time.monotonic() - before + 120
    assert rate == approx(count / seconds)


def test_a_session_zone_moves_times_and_their_filters_together(daemon):
    send(daemon, [Request()])
    in_utc, seconds = daemon.query("SELECT time, UNIX_TIMESTAMP(time) FROM timeline")[0]
    daemon.query("SET time_zone = '+02:00'")
    assert daemon.query("SELECT time FROM timeline WHERE time = FROM_UNIXTIME(%s)", seconds) == [
        (in_utc + timedelta(hours=2),)]
    assert daemon.query("SELECT time FROM timeline WHERE time > FROM_UNIXTIME(%s)", seconds) == []


def test_raw_tables_have_every_request_and_timer_with_their_tags(daemon):
    send(daemon, REQUESTS)
    requests = daemon.query("SELECT script_name, status, req_time, doc_size, TAG('release'), TAG('no') FROM requests")
    assert sorted(requests) == sorted((r.script, r.status, r.time, r.size, r.tags["release"], None) for r in REQUESTS)
    timers = daemon.query("SELECT script_name, value, hit_count, tags, TAG('group'), TAG('release') FROM timers")
    assert sorted(timers) == sorted((r.script, t.value, t.hits, tag_text(t.tags), t.tags["group"], r.tags["release"])
                                    for r in REQUESTS for t in r.timers)


@pytest.mark.parametrize("select", [
    "SELECT script_name, TAG('server') AS server, COUNT(*) AS calls, SUM(value) AS seconds, "
    "PERCENTILE(value, 99) AS p99 FROM timers WHERE TAG('group') = 'mysql' GROUP BY 1, 2",
    "SELECT TAG('release') AS version, TAG('server') AS server, SUM(hit_count) AS hits, AVG(value) AS mean "
    "FROM timers GROUP BY 1, 2",
    "SELECT hostname, status, COUNT(*) AS n, AVG(req_time) AS mean, PERCENTILE(doc_size, 50) AS size FROM requests "
    "WHERE req_time >= 0.25 AND server_name LIKE 'SHOP%' AND status IN (200, 503) GROUP BY hostname, status",
    "SELECT COUNT(*) AS n, SUM(doc_size) AS bytes FROM requests WHERE TAG('release') <> 'v1'",
])
def test_a_materialized_view_gives_what_its_select_gives(daemon, select):
    def same_rows():
        expected = daemon.query(f"{select} ORDER BY 1, 2")
        assert expected
        assert daemon.query("SELECT * FROM v ORDER BY 1, 2") == [
            tuple(approx(cell, rel=0.01) if isinstance(cell, float) else cell for cell in row) for row in expected]

    send(daemon, REQUESTS[:600])
    daemon.query(f"CREATE MATERIALIZED VIEW v AS {select}")
    send(daemon, REQUESTS[600:])
    same_rows()
    daemon.restart()
    send(daemon, REQUESTS[:100])
    same_rows()


def test_a_view_with_a_step_is_a_timeline_and_one_with_a_window_forgets(daemon):
    daemon.query("CREATE MATERIALIZED VIEW steps STEP 1 SECOND AS SELECT COUNT(*) AS n FROM requests")
    daemon.query("CREATE MATERIALIZED VIEW recent WINDOW 2 SECOND AS SELECT status, COUNT(*) FROM requests GROUP BY 1")
    send(daemon, [Request()])
    wait_for(lambda: daemon.query("SELECT * FROM recent"), [])
    send(daemon, [Request()])
    assert daemon.query("SELECT n FROM steps ORDER BY time") == [(1,), (1,)]


@pytest.mark.parametrize("select, reason", [
    ("SELECT STDDEV(req_time) FROM requests", "STDDEV"),
    ("SELECT COUNT(*) FROM report_by_script_name", "requests"),
    ("SELECT COUNT(*) FROM requests WHERE ru_utime > req_time", "ru_utime > req_time"),
])
def test_a_view_that_cannot_be_kept_current_is_refused_with_the_reason(daemon, select, reason):
    with pytest.raises(pymysql.MySQLError, match=reason):
        daemon.query(f"CREATE MATERIALIZED VIEW v AS {select}")


def test_a_slow_request_keeps_its_timers_after_the_pool_has_moved_on(start_daemon):
    daemon = start_daemon("--pinba-request-pool-size=100")
    timers = [Timer({"group": "cache"}, 0.5), Timer({"group": "mysql"}, 7)]
    send(daemon, [Request("/index.php", time=90, tags={"user": "7"}, timers=timers), *REQUESTS])
    assert daemon.query("SELECT id FROM requests WHERE req_time = 90") == []
    [(user, breakdown)] = daemon.query("SELECT TAG('user'), timers FROM slow_requests WHERE req_time = 90")
    assert user == "7" and breakdown.index("group=mysql") < breakdown.index("group=cache")
    slowest = daemon.query("SELECT script_name, MAX(req_time) FROM slow_requests WHERE req_time < 90 GROUP BY 1")
    assert dict(slowest) == {
        script: max(r.time for r in group) for script, group in grouped(REQUESTS, lambda r: r.script).items()}


def test_rewrite_rules_tidy_names_in_every_table(start_daemon):
    daemon = start_daemon(r"--pinba-rewrite=\?.* ->", "--pinba-rewrite=/[0-9]+ -> /{id}")
    send(daemon, [Request(script) for script in ["/user/1", "/user/22?tab=/3", "/user/3/post/4", "/about"]])
    for table in ["requests", "timeline_by_script_name", "report_by_script_name", "slow_requests"]:
        assert {name for name, in daemon.query(f"SELECT script_name FROM {table}")} == {
            "/user/{id}", "/user/{id}/post/{id}", "/about"}


def test_regressions_rank_new_errors_above_old_ones(start_daemon):
    daemon = start_daemon("--pinba-timeline-step=1")
    for status in [200] * 6 + [500] * 2:
        send(daemon, [Request("/always", status=500, time=9), Request("/fine"), Request("/newly", status=status)] * 30)
        await_next_step(daemon)
    first, *_ = daemon.records("SELECT * FROM regressions")
    assert (first["script_name"], first["error_share_before"]) == ("/newly", 0) and first["error_share"] > 0
