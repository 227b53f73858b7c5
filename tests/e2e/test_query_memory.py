"""What statements take of the process's memory stays within query_memory, and comes back."""

import re
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pymysql
import pytest

from harness import BINARY, wait_for, wait_until
from wire import Request

MIB = 1 << 20
GROUPINGS = [
    "SELECT COUNT(*) FROM (SELECT GROUP_CONCAT(REPEAT(a.script_name, 30)) FROM requests a, requests b "
    "GROUP BY a.script_name, b.id % 5) g",
    "SELECT COUNT(*) FROM (SELECT MEDIAN(a.req_time), MEDIAN(b.id), MEDIAN(a.id), MAX(REPEAT(b.script_name, 50)) "
    "FROM requests a, requests b GROUP BY a.script_name, b.id % 9) g",
]


def memory(daemon, name):
    return int(re.search(rf"{name}:\s+(\d+) kB", Path(f"/proc/{daemon.pid}/status").read_text())[1]) << 10


@pytest.mark.skipif(re.search(rb"__[at]san_init", BINARY.read_bytes()) is not None,
                    reason="a sanitizer's shadow memory is most of the resident size")
def test_parallel_groupings_stay_within_query_memory_and_give_it_back(start_daemon):
    daemon = start_daemon("--query-memory=48M")
    daemon.send([Request(script=f"/script/{i}.php") for i in range(400)])
    wait_for(lambda: daemon.value("SELECT COUNT(*) FROM requests"), 400)
    before = memory(daemon, "VmRSS")

    def run(number):
        with daemon.connect() as connection:
            try:
                return connection.cursor().execute(GROUPINGS[number % 2])
            except pymysql.Error as error:
                return error.args[0]

    with ThreadPoolExecutor(24) as threads:
        # Which of them are refused depends on how they interleave. It may be all.
        assert set(threads.map(run, range(48))) - {1} == {1037}
    assert [run(0), run(1)] == [1037, 1], "alone, only the first is too large"
    assert memory(daemon, "VmHWM") - before < (48 + 16) * MIB
    # The polling keeps a statement thread alive, as a monitor does. Each thread's heap may keep half a MiB.
    wait_until(lambda: daemon.value("SELECT 1") and memory(daemon, "VmRSS") - before < 20 * MIB)
