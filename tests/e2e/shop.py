"""The shop of docs/cookbook.md."""

from __future__ import annotations

import random
import time
from collections.abc import Callable, Iterator

from harness import DEADLINE, Daemon
from wire import Request, Timer

# Script, requests in 100, and seconds in the database.
SITE = [("/index.php", 60, 0.01), ("/search.php", 27, 0.04), ("/export.php", 10, 1.5), ("/checkout.php", 3, 0.03)]


def hundred_requests(dice: random.Random, release: str) -> Iterator[Request]:
    """With release v42, the payment call of /checkout.php takes twenty times as long."""
    for script, count, database in SITE:
        for _ in range(count):
            timers = [Timer({"group": "mysql", "server": "db1"}, database * dice.uniform(0.8, 1.2), hits=3),
                      Timer({"group": "cache"}, 0.002 * dice.uniform(0.8, 1.2))]
            if script == "/checkout.php":
                payment = 0.4 if "v42" in release else 0.02
                timers.append(Timer({"group": "http", "server": "payments"}, payment * dice.uniform(0.8, 1.2)))
            yield Request(script, host=f"web{dice.randint(1, 3)}", time=0.005 + sum(timer.value for timer in timers),
                          status=503 if dice.random() < 0.01 else 200, tags={"release": release}, timers=timers)


class Shop:
    """Sends 400 requests a second to a daemon whose steps are 1 s."""

    def __init__(self, daemon: Daemon) -> None:
        self.daemon = daemon
        self.dice = random.Random(1)

    def run_until(self, release: str, is_done: Callable[[], object]) -> None:
        start = time.monotonic()
        while not is_done():
            assert time.monotonic() < start + 2 * DEADLINE, self.daemon.query("SELECT summary FROM incidents")
            self.daemon.send(hundred_requests(self.dice, release))
            time.sleep(0.25 - time.monotonic() % 0.25)

    def run_until_calm_is_known(self) -> None:
        self.run_until("v41", lambda: self.daemon.value("SELECT COUNT(*) > 24 FROM timeline"))
