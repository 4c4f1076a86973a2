# SPDX-License-Identifier: Apache-2.0
"""
Private servers. The packages' own configurations are not used: ClickHouse's opens three ports and
lets anyone in without a password, and Prometheus's has targets to scrape.
"""

import contextlib
import json
import os
import re
import shutil
import socket
import subprocess
import time
import unittest
import urllib.parse
import urllib.request
from pathlib import Path
from typing import Any, Dict, Iterator, List, Set, Tuple

from harness import TOP

LOOPBACK = "127.0.0.1"

CLICKHOUSE_CONFIG = """<yandex>
  <logger><level>warning</level><console>1</console></logger>
  <listen_host>{host}</listen_host><tcp_port>{port}</tcp_port>
  <path>{folder}/data/</path><users_config>users.xml</users_config><timezone>UTC</timezone>
  <mark_cache_size>5368709120</mark_cache_size>
  <remote_servers><fleet>{shards}</fleet></remote_servers>
</yandex>"""
CLICKHOUSE_SHARD = "<shard><replica><host>{host}</host><port>{port}</port></replica></shard>"
CLICKHOUSE_USERS = """<yandex>
  <profiles><default/></profiles><quotas><default/></quotas>
  <users><default>
    <password/><networks><ip>{host}</ip></networks>
    <profile>default</profile><quota>default</quota>
  </default></users>
</yandex>"""


def program(name: str) -> str:
    path = shutil.which(name) or shutil.which(name, path="/usr/sbin")
    if not path:
        raise unittest.SkipTest(f"{name} is not installed; `make test-fleet` installs it")
    return path


def documented(language: str) -> List[str]:
    """The examples in docs/fleet.md."""
    return re.findall(rf"```{language}\n(.*?)```", (TOP / "docs/fleet.md").read_text(), re.S)


def free_ports(count: int) -> List[int]:
    with contextlib.ExitStack() as stack:
        return [stack.enter_context(socket.create_server((LOOPBACK, 0))).getsockname()[1]
                for _ in range(count)]


def listening(pid: int) -> Set[Tuple[str, int]]:
    """Where a process accepts TCP connections."""
    links = set()
    for fd in Path(f"/proc/{pid}/fd").iterdir():
        with contextlib.suppress(FileNotFoundError):
            links.add(os.readlink(fd))
    found = set()
    for table in Path(f"/proc/{pid}/net").glob("tcp*"):
        for row in map(str.split, table.read_text().splitlines()[1:]):
            if row[3] == "0A" and f"socket:[{row[9]}]" in links:
                address, port = row[1].split(":")
                if len(address) == 8:
                    address = socket.inet_ntoa(socket.htonl(int(address, 16)).to_bytes(4, "big"))
                found.add((address, int(port, 16)))
    return found


@contextlib.contextmanager
def serve(args: List[str], folder: Path, port: int, ready: str) -> Iterator[int]:
    """Runs a server, and gives its pid once the port is known to be its own and its only one."""
    log = folder / "log"
    with log.open("w") as out, subprocess.Popen(args, cwd=folder, stdin=subprocess.DEVNULL,
                                                stdout=out, stderr=out) as server:
        try:
            deadline = time.monotonic() + 120
            while server.poll() is None and time.monotonic() < deadline and not (
                    ready in log.read_text() and listening(server.pid)):
                time.sleep(0.05)
            if server.poll() is not None or listening(server.pid) != {(LOOPBACK, port)}:
                raise RuntimeError(f"{args[0]} is not on {LOOPBACK} alone:\n{log.read_text()}")
            yield server.pid
        finally:
            server.kill()


class ClickHouse:
    def __init__(self, folder: Path, port: int) -> None:
        self.folder = folder
        self.port = port
        self.pid = 0

    def run(self, script: bytes, *flags: str) -> bytes:
        result = subprocess.run([program("clickhouse-client"), "--host", LOOPBACK, "--port",
                                 str(self.port), "--multiquery", *flags], input=script,
                                cwd=self.folder, capture_output=True, timeout=600)
        if result.returncode or result.stderr:
            raise RuntimeError(result.stderr.decode(errors="replace")[:2000])
        return result.stdout

    def query(self, sql: str) -> List[Dict[str, Any]]:
        lines = self.run(sql.encode(), "--format=JSONEachRow",
                         "--output_format_json_quote_64bit_integers=0")
        return [json.loads(line) for line in lines.splitlines()]


@contextlib.contextmanager
def clickhouse_cluster(folder: Path, size: int) -> Iterator[List[ClickHouse]]:
    """Servers that know each other as the shards of the cluster "fleet"."""
    servers = [ClickHouse(folder / f"shard{port}", port) for port in free_ports(size)]
    shards = "".join(CLICKHOUSE_SHARD.format(host=LOOPBACK, port=s.port) for s in servers)
    with contextlib.ExitStack() as stack:
        for server in servers:
            config = server.folder / "config.xml"
            server.folder.mkdir()
            config.write_text(CLICKHOUSE_CONFIG.format(host=LOOPBACK, port=server.port,
                                                       folder=server.folder, shards=shards))
            (server.folder / "users.xml").write_text(CLICKHOUSE_USERS.format(host=LOOPBACK))
            args = [program("clickhouse-server"), f"--config-file={config}"]
            server.pid = stack.enter_context(serve(args, server.folder, server.port, ""))
        yield servers


def fleet_queries(export: bytes) -> Dict[str, str]:
    """The queries at the head of a ClickHouse export, by name."""
    return dict(re.findall(r"^/\* (\w+): [^\n]*\n(.*?)\*/", export.decode(), re.S | re.M))


def backfill(metrics: Path, folder: Path) -> None:
    subprocess.run([program("promtool"), "tsdb", "create-blocks-from", "openmetrics", str(metrics),
                    str(folder / "data")], check=True, stdout=subprocess.DEVNULL)


class Prometheus:
    def __init__(self, port: int) -> None:
        self.url = f"http://{LOOPBACK}:{port}/api/v1/query?"
        self.opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))

    def query(self, promql: str, at_s: float) -> List[Tuple[Dict[str, str], float]]:
        url = self.url + urllib.parse.urlencode({"query": promql, "time": at_s})
        with self.opener.open(url, timeout=120) as answer:
            return [(series["metric"], float(series["value"][1]))
                    for series in json.load(answer)["data"]["result"]]


@contextlib.contextmanager
def prometheus(folder: Path, *scraped_ports: int) -> Iterator[Prometheus]:
    """Serves what backfill() put into the folder, and scrapes only those ports of loopback."""
    (port,) = free_ports(1)
    (folder / "prometheus.yml").write_text(json.dumps({"scrape_configs": [
        {"job_name": str(scraped), "scrape_interval": "1s",
         "static_configs": [{"targets": [f"{LOOPBACK}:{scraped}"]}]}
        for scraped in scraped_ports]}))
    with serve([program("prometheus"), "--config.file=prometheus.yml", "--storage.tsdb.path=data",
                "--storage.tsdb.retention.time=100y", f"--web.listen-address={LOOPBACK}:{port}"],
               folder, port, "Server is ready"):
        yield Prometheus(port)
