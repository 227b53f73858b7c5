"""What real senders put on the wire, and the faults that it has caused in other servers."""

import math
import signal
import socket
import struct
from pathlib import Path

import lz4.block
import pytest

from harness import HOST, wait_for, wait_until
from wire import Request, Timer, encode

SENDERS = Path(__file__).parent / "senders"
REQUEST = "SELECT script_name, req_time, status, timers_cnt FROM requests"
TIMERS = "SELECT tags, value, hit_count FROM timers"

# File, query, and the rows that it must give.
CASES = [
    ("php-web", "SELECT tags, request_tags, value FROM timers",
     [("group=mysql,op=select,server=db1", "release=r42", 0.020097)]),
    ("php-fatal-error", "SELECT SUM(error_count) FROM timeline", [(1,)]),
    ("php-cli", "SELECT server_name, req_count, error_count FROM timeline_by_server_name", [("unknown", 1, 0)]),
    ("php-merged-timers", TIMERS, [("group=mysql,op=select", 0.375, 2), ("group=cache,op=get", 0.0625, 4)]),
    ("php-odd-bytes", "SELECT script_name, tags FROM requests", [(r"/caf\xE9/\xCF\xF0\xE8.php", "emoji=🚀,empty=")]),
    ("php-odd-bytes", "SELECT req_count, hit_count FROM timeline_by_timer WHERE tags = 'key=a'", [(1, 2)]),
    ("php-long-names", "SELECT LENGTH(script_name), COUNT(DISTINCT tags) FROM timers", [(301, 2)]),
    ("php-long-names", "SELECT LENGTH(script_name) FROM report_by_script_name", [(127,)]),
    ("php-1500-timers", "SELECT COUNT(DISTINCT TAG('query')) FROM timers", [(1500,)]),
    ("php-infinite-time", REQUEST, [("/inf.php", 0, 0, 0)]),
    ("php-client-nan", "SELECT req_time, value, hit_count, ru_utime FROM timers", [(0, 0.125, 1, 0)]),
    ("nginx-plain", REQUEST, [("/user/123/%D1%84%D0%BE%D1%82%D0%BE", 0, 200, 0)]),
    ("nginx-upstream-timer", "SELECT value, hit_count FROM timer LIMIT 6", [(0.126, 1)]),
    ("nginx-bad-request", REQUEST, [("", 0, 400, 0)]),
    ("polyfill-basic", "SELECT `schema`, status FROM request", [(None, 0)]),
    ("polyfill-wide-varint", "SELECT mem_peak_usage FROM requests", [(1 << 30,)]),
    ("polyfill-epoch-time", "SELECT req_count, time_total FROM info", [(1, 0)]),
    ("node-tag-order", "SELECT tags, req_count, hit_count FROM timeline_by_timer",
     [("group=redis,op=get", 1, 2), ("group=http", 1, 1)]),
    ("node-nan-timers", "SELECT value FROM timers", [(0,), (0,), (0,), (0.125,)]),
    ("node-nested", REQUEST, [("/outer", 0.25, 0, 0), ("/inner-1", 0.5, 0, 1), ("/inner-2", 1, 0, 1)]),
    ("go-unmerged-timers", "SELECT req_count, hit_count, timer_value FROM timeline_by_timer", [(1, 3, 0.1875)]),
    ("go-empty", REQUEST, [("", 0, 0, 0)]),
    ("java-minus-one", "SELECT doc_size FROM requests", [(2**32 - 1,)]),
    ("java-short-tag-list", "SELECT SUBSTRING_INDEX(last_reason, ':', 1) FROM senders", [("timer_arrays",)]),
    ("pynba-repeated-tag", "SELECT TAG('table') FROM timers LIMIT 1", [("orders",)]),
    ("pynba-python3-corrupt", "SELECT invalid_packets FROM status", [(1,)]),
]


def captured(name):
    return (SENDERS / f"{name}.bin").read_bytes()


def test_each_captured_datagram(daemon):
    assert {name for name, _, _ in CASES} == {path.stem for path in SENDERS.glob("*.bin")}
    for name, query, rows in CASES:
        print(name)
        daemon.query("DELETE FROM request")
        daemon.send([captured(name)])
        wait_for(lambda: daemon.query(query), rows, deadline=10)


def test_nothing_received_refused_and_not_allowed_look_different(start_daemon):
    daemon = start_daemon("--pinba-allow=127.0.0.1")
    status = daemon.status()
    assert (status["Pinba_datagrams_received"], status["Pinba_udp_endpoint"]) == ("0", f"{HOST}:{daemon.udp_port}")

    daemon.send([captured("pynba-python3-corrupt")] * 10)
    with socket.socket(type=socket.SOCK_DGRAM) as stranger:
        stranger.bind(("127.0.0.2", 0))
        stranger.sendto(captured("php-web"), (HOST, daemon.udp_port))
    wait_for(lambda: daemon.query("SELECT address, accepted, rejected, SUBSTRING_INDEX(last_reason, ':', 1), "
                                  "last_rejected > NOW() - INTERVAL 1 HOUR FROM senders"),
             [(HOST, 0, 10, "not_protobuf", 1), ("127.0.0.2", 0, 1, "not_allowed", 1)])
    assert daemon.counter("Pinba_datagrams_dropped_not_protobuf") == 10
    wait_for(lambda: daemon.log().count("dropped a datagram"), 2)
    assert daemon.value("SELECT req_count FROM info") == 0


def test_a_missing_field_is_named(daemon):
    daemon.send([b"\x0a\x01h\x12\x01v\x1a\x01s"])
    assert daemon.value("SELECT last_reason FROM senders") == "missing_field: request_count"


def test_bad_times_poison_nothing_and_stay_out_of_the_log(daemon):
    daemon.query("CREATE TABLE hosts ENGINE=PINBA COMMENT='report3:::90,95,99'")
    daemon.send([captured("php-infinite-time"), captured("php-client-nan"), *[Request(time=0.1)] * 100])
    daemon.send([Request(host="worker", time=1400, utime=-0.008)] * 10_000)
    web, worker = wait_until(lambda: daemon.records("SELECT * FROM hosts ORDER BY hostname"),
                             lambda rows: sum(row["req_count"] for row in rows) == 10_102)
    assert all(math.isfinite(value) and value < 3e38 for value in web.values() if isinstance(value, float))
    assert (web["req_time_total"], web["p90"]) == (10, pytest.approx(0.1, rel=0.01))
    assert (worker["req_time_total"], worker["ru_utime_total"]) == (14_000_000, 0)
    assert daemon.counter("Pinba_times_zeroed") == 10_005
    assert len(daemon.log().splitlines()) < 10


def test_counts_pass_32_bits_in_a_column_declared_int(daemon):
    daemon.query("CREATE TABLE t (tag varchar(64), n int, r float, hits int) ENGINE=PINBA COMMENT='tag_info:a::99'")
    daemon.send([Request(timers=[Timer({"a": "b"}, 1, hits=2**32 - 1)])] * 3)
    wait_for(lambda: daemon.query("SELECT hits FROM t"), [(3 * (2**32 - 1),)])


def test_the_largest_datagram_and_pinba2s_compressed_one(daemon):
    timers = [Timer({"n": str(i)}, 0.001) for i in range(3000)]
    padding = 65_507 - len(encode(Request(timers=timers, schema="x" * 200)))
    largest = encode(Request(timers=timers, schema="x" * (200 + padding)))
    assert len(largest) == 65_507
    block = lz4.block.compress(largest, store_size=False)
    daemon.send([largest, b"\x10\x01" + struct.pack(">H", len(largest)) + block])
    wait_for(lambda: daemon.query("SELECT timers_cnt FROM request"), [(3000,), (3000,)])


def test_a_table_declared_latin1_gives_back_what_was_sent(daemon):
    daemon.query("CREATE TABLE t (script varchar(64)) ENGINE=PINBA DEFAULT CHARSET=latin1 COMMENT='tag_report:a'")
    daemon.send([Request(script="/κατάλογος.php", timers=[Timer({"a": "b"}, 1)])])
    wait_for(lambda: daemon.query("SELECT * FROM t UNION ALL SELECT script_name FROM report_by_script_name"),
             [("/κατάλογος.php",)] * 2)


def test_what_the_kernel_drops_while_the_process_is_suspended_is_counted(start_daemon):
    daemon = start_daemon("--pinba-receive-buffer=64K", "--pinba-threads=2")
    daemon.process.send_signal(signal.SIGSTOP)
    wait_until(lambda: Path(f"/proc/{daemon.pid}/stat").read_text().split()[2] == "T")
    daemon.send([captured("php-web")] * 3000, wait=False)
    daemon.process.send_signal(signal.SIGCONT)

    wait_for(daemon.datagrams_seen, 3000)
    dropped = daemon.counter("Pinba_datagrams_dropped_kernel_buffer")
    assert dropped > 0
    wait_for(lambda: daemon.query("SELECT req_count, lost_tmp_records FROM info, status"), [(3000 - dropped, dropped)])


def test_a_capped_receive_buffer_is_named_once_with_the_fix(start_daemon):
    daemon = start_daemon("--pinba-receive-buffer=1G", "--pinba-threads=2")
    assert daemon.log().count("sysctl -w net.core.rmem_max=1073741824") == 1


def test_raw_joins_show_one_moment_while_the_pool_turns_over(start_daemon):
    daemon = start_daemon("--pinba-request-pool-size=50")
    join = ("SELECT COUNT(*), COUNT(DISTINCT t.request_id) FROM timer t JOIN timertag tt ON tt.timer_id = t.id "
            "JOIN tag g ON g.id = tt.tag_id")
    request = encode(Request(timers=[Timer({"a": "1", "b": "2"}, 0.5)] * 100))
    for _ in range(30):
        daemon.send([request] * 15, wait=False)
        [(rows, requests)] = daemon.query(join)
        assert rows == 200 * requests
    wait_for(lambda: daemon.query(join + " WHERE t.request_id IN (0, 1, 3)"), [(0, 0)])
    wait_for(lambda: daemon.query(join), [(10_000, 50)])


def test_a_flood_of_names_is_counted_exactly_and_says_so(start_daemon):
    daemon = start_daemon("--pinba-report-memory=1M")
    daemon.send([Request(script=f"/{number:0100}") for number in range(4000)])
    wait_for(lambda: daemon.value("SELECT SUM(req_count) FROM report_by_script_name"), 4000)
    assert "__other__" in daemon.query("SHOW WARNINGS")[0][2]
    other = daemon.value("SELECT req_count FROM report_by_script_name WHERE script_name = '__other__'")
    assert daemon.value("SELECT other_count FROM active_reports WHERE name LIKE '%%/report_by_script_name'") == other
    assert daemon.counter("Pinba_report_bytes") <= 1 << 20
