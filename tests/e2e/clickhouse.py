"""Private ClickHouse servers on loopback: Debian's, which is old, and a current engine."""

from __future__ import annotations

import http.client
import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from harness import DEADLINE, HOST, ROOT, Process, free_port, program

USER = "writer"
PASSWORD = "p@ss: w%rd"

_CONFIG = """<yandex>
  <logger><level>warning</level><console>1</console></logger>
  <listen_host>{host}</listen_host> <http_port>{http_port}</http_port> <tcp_port>{tcp_port}</tcp_port>
  <path>{directory}/data/</path> <users_config>users.xml</users_config> <timezone>UTC</timezone>
  <mark_cache_size>16000000</mark_cache_size> <keep_alive_timeout>1</keep_alive_timeout>
  <remote_servers><pinba_cluster>{shards}</pinba_cluster></remote_servers>
</yandex>"""

_USERS = f"""<yandex>
  <profiles><default><background_pool_size>2</background_pool_size></default></profiles> <quotas><default/></quotas>
  <users>
    <default><password/><networks><ip>{HOST}</ip></networks><profile>default</profile><quota>default</quota></default>
    <{USER}>
      <password>{PASSWORD}</password>
      <networks><ip>{HOST}</ip></networks><profile>default</profile><quota>default</quota>
    </{USER}>
  </users>
</yandex>"""


class ClickHouse(Process):
    """`cluster` has the native port of each shard of pinba_cluster, and `shard` says which one this server is."""

    def __init__(self, directory: Path, cluster: Sequence[int] = (), shard: int = 0) -> None:
        cluster = cluster or [free_port()]
        self.port = free_port()
        self.url = f"http://{HOST}:{self.port}"
        shards = "".join(f"<shard><replica><host>{HOST}</host><port>{port}</port></replica></shard>"
                         for port in cluster)
        (directory / "users.xml").write_text(_USERS)
        (directory / "config.xml").write_text(
            _CONFIG.format(host=HOST, http_port=self.port, tcp_port=cluster[shard], directory=directory, shards=shards))
        super().__init__([program("clickhouse-server"), f"--config-file={directory}/config.xml"], directory / "log")

    def ready(self) -> bool:
        try:
            return self.execute("SELECT 1") == "1\n"
        except OSError:
            return False

    def execute(self, sql: str) -> str:
        connection = http.client.HTTPConnection(HOST, self.port, timeout=DEADLINE)
        try:
            connection.request("POST", "/?output_format_json_quote_64bit_integers=0", sql.encode())
            response = connection.getresponse()
            text = response.read().decode()
        finally:
            connection.close()
        assert response.status == 200, text
        return text

    def query(self, sql: str) -> list[tuple[Any, ...]]:
        return [tuple(row) for row in json.loads(self.execute(sql + "\nFORMAT JSONCompact"))["data"]]

    def run_file(self, path: Path) -> None:
        code = "\n".join(line for line in path.read_text().splitlines() if not line.startswith("--"))
        for statement in filter(str.strip, code.split(";")):
            self.execute(statement)


class CurrentClickHouse(ClickHouse):
    """chDB, the engine as a library, behind the least of an HTTP interface. It has no accounts and no cluster."""

    def __init__(self, directory: Path) -> None:
        modules = ROOT / "build/clients/chdb/node_modules"
        assert modules.exists(), "chdb is missing: run tools/install-clients"
        self.port = free_port()
        self.url = f"http://{HOST}:{self.port}"
        command = [program("node"), str(ROOT / "tests/e2e/clients/chdb_server.js"), str(self.port), str(directory)]
        Process.__init__(self, command, directory / "log", {"NODE_PATH": str(modules), "TZ": "UTC"})
