"""The CPU of everyday statements in pinbad, and in MariaDB and DuckDB on copies of the same rows, at two sizes."""

from __future__ import annotations

import argparse
import itertools
import json
import math
import random
import re
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
import urllib.request
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

sys.path.append(str(Path(__file__).resolve().parents[1] / "tests/e2e"))
from harness import BINARY, HOST, Process, free_port, program, wait_until  # noqa: E402
from mariadb import running_mariadb  # noqa: E402

START = 1_798_243_200
SECONDS = 3000
REQUESTS_PER_PAGE = 140
REQUESTS_PER_VIEW = 370
HOSTS = 50
ROUNDS = 11

Timer = Callable[[], float]  # Runs one round, and gives the milliseconds of CPU for one statement.

# The tables that the peers get, and their columns.
COPIES = {
    "requests": "id, time, hostname, server_name, script_name, status, req_time, doc_size",
    "timers": "request_id, script_name, tags, hit_count, value",
    "timeline_by_script_name": "time, script_name, req_count, error_count, req_time_total",
    "report_by_script_name": "*",
    "report_by_hostname_and_script": "*",
}
# The columns by which tables are joined. MariaDB gets an index on each.
INDEXES = {("requests", "id"), ("timers", "request_id"), ("report_by_script_name", "script_name")}


class Statement(NamedTuple):
    name: str
    text: str
    is_for_duckdb: bool


class Costs(NamedTuple):
    """In milliseconds."""

    pinbad: float
    mariadb: float
    duckdb: float = 0  # If it was not run.


class Result(NamedTuple):
    sizes: list[Costs]
    growth: float  # Of pinbad's cost.


def statements_in(path: Path) -> tuple[str, list[Statement]]:
    """The file's definitions, and then each statement that follows a comment with its name."""
    definitions, *parts = re.split(r"^-- name: (.*)\n", path.read_text(), flags=re.MULTILINE)
    return definitions, [Statement(name.removesuffix(" (DuckDB)"), text.strip(), name.endswith(" (DuckDB)"))
                         for name, text in zip(parts[::2], parts[1::2])]


def lines_of_site(count: int) -> Iterator[str]:
    """JSON lines with a timer each. The number of pages grows with that of requests, and so all tables do."""
    draw = random.Random(1)
    sections = ["shop", "account", "api/v2", "blog", "search", "admin", "checkout"]
    pages = [f"/{sections[i % 7]}/{''.join(draw.choices('aeioubdklmnprst', k=draw.randint(4, 14)))}.php"
             for i in range(count // REQUESTS_PER_PAGE)]
    pages[7] = "/checkout/pay.php"
    weights = list(itertools.accumulate(1 / (rank + len(pages) / 20) for rank in range(len(pages))))
    for i, page in enumerate(draw.choices(pages, cum_weights=weights, k=count)):
        seconds = round(draw.lognormvariate(-3, 0.7), 6)
        timer = {"tags": {"group": draw.choice(["mysql", "redis", "http"]), "server": f"db{draw.randrange(20)}"},
                 "time": round(seconds * draw.random(), 6), "hits": draw.randint(1, 5)}
        yield json.dumps({"timestamp": START + i * SECONDS / count, "route": page, "time": seconds,
                          "host": f"web{draw.randrange(HOSTS)}.dc1", "server": f"site{len(page) % 5}.example.com",
                          "status": draw.choices([200, 302, 404, 500], [90, 5, 4, 1])[0],
                          "bytes": draw.randrange(90_000), "timers": [timer]}) + "\n"


@dataclass
class Server:
    pid: int
    port: int

    def run(self, script: str, keep: bool = True) -> str:
        """Without TLS, which only pinbad offers by default."""
        client = [program("mariadb"), "--no-defaults", f"--host={HOST}", f"--port={self.port}", "--user=root",
                  "--skip-ssl", "--batch", "--quick", "--local-infile", "--default-character-set=utf8mb4", "pinba"]
        output = subprocess.PIPE if keep else subprocess.DEVNULL
        return subprocess.run(client, input=script, text=True, stdout=output, check=True).stdout

    def milliseconds(self, work: Callable[[], object]) -> float:
        clock = ~self.pid << 3 | 2  # The id that clock_getcpuclockid gives.
        before = time.clock_gettime(clock)
        work()
        return (time.clock_gettime(clock) - before) * 1000

    def timer(self, statement: str) -> Timer:
        """A round repeats the statement for about 50 ms."""
        count = max(1, int(50 / self.milliseconds(lambda: self.run(statement, keep=False))))
        return lambda: self.milliseconds(lambda: self.run(statement * count, keep=False)) / count


def duckdb_cost(database: Path, statement: str) -> float:
    """The mean of three runs after a first, without printing the rows."""
    script = "SET threads = 1;\n.mode trash\n.timer on\n" + (statement + "\n") * 4
    output = subprocess.check_output([program("duckdb"), database], input=script, text=True)
    runs = re.findall(r"user (\S+) sys (\S+)", output)[1:]
    return statistics.mean(float(user) + float(system) for user, system in runs) * 1000


def copy_table(table: str, ours: Server, theirs: Server, directory: Path) -> None:
    """MariaDB keeps it in memory, with texts no wider than they need be."""
    text = ours.run(f"SELECT {COPIES[table]} FROM {table}")
    (directory / table).write_text(text.replace("\tNULL", "\t\\N"))
    kinds = {row[0]: row[1] for row in map(str.split, ours.run(f"SHOW COLUMNS FROM {table}").splitlines())}
    names, *rows = (line.split("\t") for line in text.splitlines())
    columns = [f"`{name}` " + (f"varchar({max(len(row[i]) for row in rows)})" if "char" in kinds[name]
                               or kinds[name] == "text" else kinds[name]) for i, name in enumerate(names)]
    keys = [f"KEY ({name})" for name in names if (table, name) in INDEXES]
    theirs.run(f"CREATE TABLE {table} ({', '.join(columns + keys)}) ENGINE=MEMORY;"
               f"LOAD DATA LOCAL INFILE '{directory / table}' INTO TABLE {table} IGNORE 1 LINES")
    if shutil.which("duckdb"):
        subprocess.run([program("duckdb"), directory / "duckdb",
                        f"CREATE TABLE {table} AS FROM read_csv('{directory / table}', delim = '\t')"], check=True)


def check_same(name: str, ours: str, theirs: str) -> None:
    """Rows may come in any order, and sums of doubles depend on that."""
    def same(own: str, other: str) -> bool:
        return own == other or math.isclose(float(own), float(other), rel_tol=1e-9)

    own_rows, other_rows = (sorted(row.split("\t") for row in answer.splitlines()[1:]) for answer in (ours, theirs))
    assert own_rows, f"{name}: the answer is empty"
    for own, other in zip(own_rows, other_rows, strict=True):
        assert all(map(same, own, other)), f"{name}: {own} against {other}"


class Site:
    """pinbad and its peers, with the same rows."""

    def __init__(self, requests: int, binary: Path, cleanup: ExitStack) -> None:
        self.requests = requests
        self.directory = directory = Path(cleanup.enter_context(tempfile.TemporaryDirectory()))
        with (directory / "log").open("w") as log:
            log.writelines(lines_of_site(requests))
        port = free_port()
        pinbad = Process([str(binary), "replay", "--serve", f"--port={port}", f"--web-port={free_port()}",
                          "--pinba-timeline-keys-max=10000", str(directory / "log")], directory / "pinbad.log")
        pinbad.start()
        cleanup.callback(pinbad.stop)
        address, key = wait_until(lambda: re.findall(r"open (http\S+/)(\?key=\w+)", pinbad.log()), deadline=600)[0]
        self.query_url = f"{address}query{key}"
        mariadb = cleanup.enter_context(running_mariadb(
            directory, "--max-heap-table-size=4G", "--tmp-table-size=4G", "--sort-buffer-size=256M"))
        mariadb.connect().query("CREATE DATABASE pinba")
        self.ours, self.theirs = Server(pinbad.pid, port), Server(mariadb.pid, mariadb.port)
        for table in COPIES:
            copy_table(table, self.ours, self.theirs, directory)

    def create_views(self, definitions: str) -> Costs:
        views = "".join(f"CREATE OR REPLACE VIEW pages_{i} AS SELECT script_name, req_count FROM report_by_script_name "
                        f"WHERE req_count > {i};\n" for i in range(self.requests // REQUESTS_PER_VIEW))
        return Costs(*(each.milliseconds(lambda: each.run(definitions + views)) for each in (self.ours, self.theirs)))

    def timers(self, statement: Statement) -> list[Timer]:
        """In the order of Costs."""
        name, text, is_for_duckdb = statement
        check_same(name, self.ours.run(text), self.theirs.run(text))
        timers = [self.ours.timer(text), self.theirs.timer(text)]
        if is_for_duckdb and shutil.which("duckdb"):
            timers.append(lambda: duckdb_cost(self.directory / "duckdb", text))
        return timers

    def timers_of_long_result(self, is_posted: bool) -> list[Timer]:
        text = f"SELECT * FROM report_by_hostname_and_script LIMIT {self.requests // 20};"
        post = urllib.request.Request(self.query_url, json.dumps({"sql": text}).encode(),
                                      {"Content-Type": "application/json"})
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        return [(lambda: self.ours.milliseconds(lambda: opener.open(post).read())) if is_posted
                else self.ours.timer(text), self.theirs.timer(text)]


def by_turns(sizes: list[list[Timer]]) -> Result:
    """A machine's speed drifts within a second. So each round times every server, at one size right after the other,
    and the growth is worked out within each round."""
    rounds = [[[timer() for timer in timers] for timers in zip(*sizes)] for _ in range(ROUNDS)]
    medians = [[statistics.median(times) for times in zip(*server)] for server in zip(*rounds)]
    return Result([Costs(*size) for size in zip(*medians)],
                  statistics.median(large / small for (small, large), *_ in rounds))


def measure(sites: list[Site], chosen: str) -> dict[str, Result]:
    """By each statement's name."""
    definitions, statements = statements_in(Path(__file__).with_suffix(".sql"))
    created = [site.create_views(definitions) for site in sites]
    growth = created[1].pinbad / created[0].pinbad
    costs = {f"A view for each {REQUESTS_PER_VIEW} requests, created": Result(created, growth)}
    for statement in statements:
        if re.search(chosen, statement.name):
            costs[statement.name] = by_turns([site.timers(statement) for site in sites])
    for name, is_posted in ("A row of a report for each 20 requests", False), ("The same by `POST /query`", True):
        costs[name] = by_turns([site.timers_of_long_result(is_posted) for site in sites])
    return costs


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--requests", type=int, default=70_000, help="of the smaller size; the larger has ten times")
    parser.add_argument("--only", default="", help="a regular expression for the statements' names")
    parser.add_argument("--binary", type=Path, default=BINARY)
    options = parser.parse_args()
    if not shutil.which("duckdb"):
        print("There is no duckdb on the PATH, so its column is empty. conda-forge has it as duckdb-cli.\n")
    with ExitStack() as cleanup:
        costs = measure([Site(options.requests * scale, options.binary, cleanup) for scale in (1, 10)], options.only)
    print("| CPU, ms | pinbad | Growth | MariaDB | Over MariaDB's | Over DuckDB's |\n|---|--:|--:|--:|--:|--:|")
    for name, (sizes, growth) in costs.items():
        ours, theirs, duckdb = zip(*sizes)
        over = [" / ".join(f"{own / other:.2f}" for own, other in zip(ours, peer) if other)
                for peer in (theirs, duckdb)]
        both = [" / ".join(f"{each:.{2 if each < 1 else 1 if each < 10 else 0}f}" for each in pair)
                for pair in (ours, theirs)]
        print(f"| {name} | {both[0]} | {growth:.1f} | {both[1]} | {over[0]} | {over[1]} |")
    by_size = zip(*(result.sizes for result in costs.values()))
    means = (statistics.geometric_mean(own / other for own, other, _ in size) for size in by_size)
    print("\nThe geometric mean over MariaDB's is {:.2f} / {:.2f}.".format(*means))


if __name__ == "__main__":
    main()
