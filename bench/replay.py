"""What `pinbad replay` costs: beside GoAccess, with ten times the lines, and for a quiet month."""

from __future__ import annotations

import argparse
import itertools
import json
import math
import os
import random
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from operator import attrgetter
from pathlib import Path

sys.path.append(str(Path(__file__).resolve().parents[1] / "tests/e2e"))
from harness import BINARY, program  # noqa: E402

DAY = 86400
ROUNDS = 5
START = 1_798_243_200
FORMAT = ('$remote_addr - $remote_user [$time_local] "$request" $status $body_bytes_sent "$http_referer" '
          '"$http_user_agent" $request_time')
AGENTS = ["Mozilla/5.0 (Windows NT 10.0; Win64; x64) AppleWebKit/537.36 (KHTML, like Gecko) "
          "Chrome/{}.0.0.0 Safari/537.36",
          "Mozilla/5.0 (X11; Linux x86_64; rv:{0}.0) Gecko/20100101 Firefox/{0}.0", "curl/8.{}"]
OTHER_PANELS = ("VISITORS REQUESTS_STATIC NOT_FOUND HOSTS OS BROWSERS VISIT_TIMES VIRTUAL_HOSTS REFERRERS "
                "REFERRING_SITES KEYPHRASES STATUS_CODES REMOTE_USER CACHE_STATUS GEO_LOCATION MIME_TYPE "
                "TLS_TYPE").split()


def lines_of_site(count: int, seconds: int) -> Iterator[str]:
    """A shop with 200 pages, some with ids or ever-new slugs, and with a wave of visitors each day."""
    draw = random.Random(1)
    words = ["".join(draw.choices("aeioubdklmnprst", k=draw.randint(4, 9))) for _ in range(400)]
    endings = ["", "", "", ".css", "/{id}", "/{id}?page=2", "/{slug}"]
    pages = [f"/{words[i % 20]}/{words[20 + i]}{draw.choice(endings)}" for i in range(200)]
    weights = list(itertools.accumulate(1 / rank for rank in range(1, 201)))
    # Drawing each line anew would take far longer than replaying it. The number is a prime.
    requests = []
    for _ in range(200_003):
        path = draw.choices(pages, cum_weights=weights)[0].format(id=draw.randrange(10**6),
                                                                  slug="-".join(draw.sample(words, 3)) + "-LAP")
        status = draw.choices([200, 304, 302, 404, 500], [88, 6, 3, 2.8, 0.2])[0]
        agent = draw.choice(AGENTS).format(draw.randrange(100, 130))
        requests.append((f"10.{draw.randrange(256)}.{draw.randrange(256)}.7 - - [",
                         f' +0000] "GET {path} HTTP/1.1" {status} {draw.randrange(90_000)} "https://shop.example/" '
                         f'"{agent}" {draw.lognormvariate(-3, 0.7):.3f}\n'))
    cycle = ((before, after.replace("LAP", word)) for word in itertools.cycle(words) for before, after in requests)
    written = 0
    for second in range(seconds):
        wave = DAY / (4 * math.pi) * math.sin(2 * math.pi * (second + 1) / DAY)
        due = round(count * (second + 1 - wave) / seconds)
        if due > written:
            date = time.strftime("%d/%b/%Y:%H:%M:%S", time.gmtime(START + second))
            yield "".join(before + date + after for before, after in itertools.islice(cycle, due - written))
            written = due


@dataclass
class Cost:
    cpu: float
    wall: float
    memory: int  # MiB
    output: bytes

    def row(self, name: str) -> str:
        return f"| {name} | {self.cpu:.1f} s | {self.wall:.1f} s | {self.memory} MiB |"


def cost_of(command: Sequence[str | Path], log: Path) -> Cost:
    """With `log` in the page cache, from which a kernel may have dropped it since the last run."""
    subprocess.run(["cat", log], stdout=subprocess.DEVNULL, check=True)
    began = time.monotonic()
    with subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE) as process:
        assert process.stdout
        output = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
    assert status == 0, f"{command[0]} failed"
    return Cost(usage.ru_utime + usage.ru_stime, time.monotonic() - began, usage.ru_maxrss // 1024, output)


def replay(log: Path, lines: int) -> Cost:
    cost = cost_of([BINARY, "replay", f"--access-log-format={FORMAT}", log], log)
    assert f"{lines:,} requests, and 0 skipped".encode() in cost.output, cost.output
    return cost


def goaccess(log: Path, lines: int) -> Cost:
    cost = cost_of([program("goaccess"), log, "--no-global-config", "--no-progress", "--output=json",
                    '--log-format=%h %^[%d:%t %^] "%r" %s %b "%R" "%u" %T', "--date-format=%d/%b/%Y",
                    "--time-format=%T", *[f"--ignore-panel={panel}" for panel in OTHER_PANELS]], log)
    assert json.loads(cost.output)["general"]["valid_requests"] == lines
    return cost


def by_turns(*runs: Callable[[], Cost]) -> list[Cost]:
    """Of each, the run with the median CPU. They take turns, since a machine's speed drifts."""
    rounds = [[run() for run in runs] for _ in range(ROUNDS)]
    return [sorted(costs, key=attrgetter("cpu"))[ROUNDS // 2] for costs in zip(*rounds)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--lines", type=int, default=2_000_000)
    parser.add_argument("--log", type=Path, help="compare on this log alone: combined, and then $request_time")
    options = parser.parse_args()
    print("| | CPU | Wall time | Peak memory |\n|---|--:|--:|--:|")
    with tempfile.TemporaryDirectory() as directory:
        def made_up(count: int, days: int) -> Path:
            log = Path(directory, f"{count}-in-{days}.log")
            with log.open("w") as file:
                file.writelines(lines_of_site(count, days * DAY))
            return log

        log = options.log or made_up(options.lines, 1)
        with log.open("rb") as file:
            lines = sum(1 for _ in file)
        theirs, ours = by_turns(partial(goaccess, log, lines), partial(replay, log, lines))
        print(theirs.row(f"GoAccess, {lines:,} lines"), ours.row("pinbad, the same"), sep="\n", flush=True)
        ratios = f"\nGoAccess takes {theirs.cpu / ours.cpu:.1f} times the CPU."
        if not options.log:
            for name, days in [("in that day", 1), ("in ten days", 10)]:
                longer = made_up(10 * lines, days)
                ours, larger = by_turns(partial(replay, log, lines), partial(replay, longer, 10 * lines))
                longer.unlink()
                print(larger.row(f"pinbad, ten times the lines {name}"), flush=True)
                ratios += f" Ten times the lines {name} take {larger.cpu / ours.cpu:.1f} times."
            quiet, = by_turns(partial(replay, made_up(10 * DAY, 30), 10 * DAY))
            print(quiet.row("pinbad, 30 days with a request every 3 s"))
        print(ratios)


if __name__ == "__main__":
    main()
