"""ClickHouse servers on loopback, for the tests and the benchmark."""

import gzip
import json
import os
import socket
import subprocess
import time
from contextlib import suppress
from pathlib import Path
from urllib.error import HTTPError
from urllib.parse import urlencode
from urllib.request import ProxyHandler, Request, build_opener

PASSWORD = "s3cret-pass"

CONFIG = """<yandex>
  <logger><level>warning</level><console>1</console></logger>
  <listen_host>127.0.0.1</listen_host>
  <http_port>{http}</http_port><tcp_port>{tcp}</tcp_port>
  <interserver_http_host>127.0.0.1</interserver_http_host>
  <interserver_http_port>{interserver}</interserver_http_port>
  <path>{folder}/</path><timezone>Asia/Tokyo</timezone>
  <max_partition_size_to_drop>{largest_drop}</max_partition_size_to_drop>
  <max_table_size_to_drop>{largest_drop}</max_table_size_to_drop>
  <mark_cache_size>5368709120</mark_cache_size>
  <profiles><default><background_pool_size>4</background_pool_size></default></profiles>
  <quotas><default/></quotas>
  <users>
    <default><password/>{rights}</default>
    <node><password>{password}</password>{rights}</node>
  </users>
  {cluster}
</yandex>"""
RIGHTS = "<networks><ip>127.0.0.1</ip></networks><profile>default</profile><quota>default</quota>"
CLUSTER = """<remote_servers><fleet>{shards}</fleet></remote_servers>
  <macros><shard>{shard}</shard><replica>{replica}</replica></macros>
  <zookeeper><node><host>127.0.0.1</host><port>{keeper}</port></node>
    <session_timeout_ms>4000</session_timeout_ms></zookeeper>
  <distributed_ddl><path>/clickhouse/ddl</path></distributed_ddl>"""
SHARD = "<shard><internal_replication>true</internal_replication>{}</shard>"
REPLICA = "<replica><host>127.0.0.1</host><port>{}</port></replica>"


def free_ports(count):
    """From below the kernel's own range, so that none is given away while its server is down."""
    ports = []
    while len(ports) < count:
        port = 10000 + int.from_bytes(os.urandom(2)) % 20000
        with socket.socket() as probe:
            if port not in ports and probe.connect_ex(("127.0.0.1", port)):
                ports.append(port)
    return ports


class Daemon:
    def __init__(self, folder, port, *command):
        self.folder, self.port, self.command = Path(folder), port, list(map(str, command))
        self.process = None

    def start(self):
        with (self.folder / "log").open("ab") as log:
            self.process = subprocess.Popen(self.command, stdout=log, stderr=log, cwd=self.folder)
        deadline = time.monotonic() + 120
        while not self.is_ready():
            assert self.process.poll() is None, (self.folder / "log").read_text()[-3000:]
            assert time.monotonic() < deadline, f"{self.command[0]} did not start"
            time.sleep(0.05)
        return self

    def is_ready(self):
        with socket.socket() as probe:
            return not probe.connect_ex(("127.0.0.1", self.port))

    def kill(self):
        if self.process:
            self.process.kill()
            self.process.wait()


class Keeper(Daemon):
    """ZooKeeper listens before it serves, and ClickHouse 18.16 crashes if it starts in between."""

    def is_ready(self):
        with suppress(OSError), socket.create_connection(("127.0.0.1", self.port), 5) as probe:
            probe.sendall(b"srvr")
            return b"Mode:" in probe.makefile("rb").read()
        return False


class Engine:
    """`servers` are those with an HTTP port. `options` are what a node needs besides a URL."""

    def __init__(self, servers, helpers=(), options=()):
        self.servers, self.daemons, self.options = servers, [*helpers, *servers], list(options)

    def __enter__(self):
        try:
            for daemon in self.daemons:
                daemon.start()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        for daemon in reversed(self.daemons):
            daemon.kill()

    def url(self, number=0):
        return f"http://node:{PASSWORD}@127.0.0.1:{self.servers[number % len(self.servers)].port}"

    def run(self, query, database="default", number=0):
        return self._post(number, {"database": database}, query.encode(), {})

    def insert(self, table, rows, database):
        parameters = {"database": database, "insert_distributed_sync": 1}
        parameters["query"] = f"INSERT INTO {table} FORMAT RowBinary"
        if rows:
            self._post(0, parameters, gzip.compress(rows), {"Content-Encoding": "gzip"})

    def _post(self, number, parameters, body, headers):
        url = f"http://127.0.0.1:{self.servers[number].port}/?{urlencode(parameters)}"
        try:
            request = Request(url, body, headers)
            with build_opener(ProxyHandler({})).open(request, timeout=120) as reply:
                return reply.read()
        except HTTPError as error:
            raise AssertionError(error.read().decode(errors="replace")[:2000]) from None

    def rows(self, query, database="default", number=0):
        reply = json.loads(
            self.run(f"{query} FORMAT JSONCompact", database, number).decode(errors="replace")
        )
        is_number = ["Int" in column["type"] for column in reply["meta"]]
        return [
            tuple(
                int(v) if number and v is not None else v
                for v, number in zip(row, is_number, strict=True)
            )
            for row in reply["data"]
        ]


def _server(folder, tcp, cluster="", largest_drop=0):
    folder.mkdir(parents=True)
    http, interserver = free_ports(2)
    config = CONFIG.format(
        http=http,
        tcp=tcp,
        interserver=interserver,
        folder=folder,
        cluster=cluster,
        largest_drop=largest_drop,
        password=PASSWORD,
        rights=RIGHTS,
    )
    (folder / "config.xml").write_text(config)
    return Daemon(folder, http, "/usr/sbin/clickhouse-server", f"--config-file={folder}/config.xml")


def single(folder):
    """It refuses to drop any partition, as others do past 50 GB."""
    return Engine([_server(folder / "single", *free_ports(1), largest_drop=1)])


def cluster(folder, replicated=False):
    """Two shards, or two replicas of one."""
    port, *tcp = free_ports(3)
    (folder / "keeper").mkdir(parents=True)
    (folder / "keeper" / "zoo.cfg").write_text(
        f"dataDir={folder}/keeper\nclientPort={port}\nclientPortAddress=127.0.0.1\n"
        "tickTime=1000\nadmin.enableServer=false\nforceSync=no\n"
    )
    java = [
        "java",
        "-Xmx256m",
        "-XX:TieredStopAtLevel=1",
        "-XX:+UseSerialGC",
        "-cp",
        "/usr/share/java/zookeeper.jar",
    ]
    keeper = Keeper(
        folder / "keeper", port, *java, "org.apache.zookeeper.server.ZooKeeperServerMain", "zoo.cfg"
    )
    replicas = list(map(REPLICA.format, tcp))
    shards = "".join(map(SHARD.format, ["".join(replicas)] if replicated else replicas))

    def server(n):
        macros = {"shard": 0 if replicated else n, "replica": f"r{n}"}
        return _server(
            folder / f"s{n}", tcp[n], CLUSTER.format(shards=shards, keeper=port, **macros)
        )

    servers = [server(0), server(1)]
    return Engine(servers, [keeper], ["--clickhouse-cluster", "fleet"])


def replicas(folder):
    return cluster(folder, replicated=True)


def current(folder):
    (port,) = free_ports(1)
    script = Path(__file__).with_name("chdb_port.py")
    return Engine([Daemon(folder, port, os.environ["CHDB_PYTHON"], script, folder, port)])
