"""The fleet loses nothing that ClickHouse had not synced, and deletes what it is told to."""

import json
import shutil
import time
from dataclasses import replace

import pytest
from fleet import set_arrival, shipping
from test_fleet import DAY, export

from support.answers import Store
from support.model import NOON, SECOND, assert_same, cpu_profile
from support.product import run, wait_until


def parts_of(server, fleet):
    tables = (server.folder / "data" / fleet.database).iterdir()
    return {part for table in tables for part in table.glob("2*_*")}


def answers_with(node, names):
    reply = node.get("/api/v1/top")
    return reply.status == 200 and {row["function"] for row in reply.json()["rows"]} == names


def lose_newest_parts(server, fleet, store):
    """As a power cut does to what was not synced."""
    fleet.engine.run("SYSTEM STOP MERGES")
    synced = parts_of(server, fleet)
    store()
    server.kill()
    lost = parts_of(server, fleet) - synced
    assert lost
    for part in lost:
        shutil.rmtree(part)


OLD, NEW = cpu_profile({"old": 1}), cpu_profile({"new": 1}, time=NOON + 10 * SECOND)


def test_a_server_loses_its_newest_parts(make_fleet):
    fleet = make_fleet("single")
    (server,) = fleet.engine.servers
    node = fleet.node(0, "--retention", "1s")
    node.store([OLD])
    fleet.settle(node)
    # A restart is told by the second in which the server started.
    wait_until(lambda: fleet.rows("SELECT uptime()")[0][0] > 2)

    def store():
        node.store([NEW])
        fleet.settle(node)
        time.sleep(1.5)  # past the node's retention

    lose_newest_parts(server, fleet, store)
    server.start()

    wait_until(lambda: answers_with(node, {"old", "new"}), "the lost rows")
    assert_same(export(fleet), [OLD, NEW])


def test_a_replica_loses_parts_that_the_other_never_had(make_fleet):
    fleet = make_fleet("replicas")
    first, second = fleet.engine.servers
    node = fleet.node(0)
    node.store([OLD])
    fleet.settle(node)
    count = "SELECT uniqExact(token) FROM _profiles_local"
    wait_until(lambda: fleet.engine.rows(count, fleet.database, 1) == [(1,)], "replication")
    second.kill()

    def store():
        node.store([NEW])
        fleet.settle(node, despite_failures=True)

    lose_newest_parts(first, fleet, store)
    # Either may disagree with ZooKeeper about its parts: a kill can fall in the middle of a fetch.
    for server in second, first:
        (server.folder / "flags").mkdir(exist_ok=True)
        (server.folder / "flags" / "force_restore_data").touch()
        server.start()

    wait_until(lambda: answers_with(node, {"old", "new"}), "the lost rows")
    wait_until(lambda: fleet.engine.rows(count, fleet.database, 1) == [(2,)], "the other replica")


@pytest.mark.parametrize("kind", ["cluster", "current"])
def test_a_node_lets_go_once_clickhouse_has_had_time_to_sync(make_fleet, kind):
    fleet = make_fleet(kind)
    node = fleet.node(0, "--retention", "1s", "--clickhouse-sync-time", "300ms")

    node.store([OLD])

    wait_until(lambda: not node.db.count("profiles"), "retention")
    assert_same(export(fleet), [OLD])


def test_a_failing_retention_stays_visible_and_holds_up_no_other_table(make_fleet):
    fleet = make_fleet("single")
    set_arrival(fleet.db(0).load([OLD]), time.time_ns() - 10 * DAY)
    with fleet.node(0) as node:
        fleet.settle(node)
    fleet.engine.run("DETACH TABLE _sample_keys", fleet.database)

    node = fleet.node(0, "--clickhouse-retention", "7d")

    assert "_sample_keys" in wait_until(lambda: shipping(node)["retention_failure"])
    wait_until(lambda: not fleet.rows("SELECT name FROM functions"), "the other tables")
    wait_until(lambda: not shipping(node)["failure"], "a good round")
    assert b"profstore_clickhouse_retention_failing 1\n" in node.get("/metrics").body
    fleet.engine.run("ATTACH TABLE _sample_keys", fleet.database)
    wait_until(lambda: not shipping(node)["retention_failure"])


def doomed(number):
    return cpu_profile({"doomed": 1}, "old", time=NOON + number * 10 * SECOND)


@pytest.mark.parametrize("kind", ["single", "cluster", "current"])
def test_delete_reaches_clickhouse_and_every_node(make_fleet, kind):
    fleet = make_fleet(kind)
    nodes = [fleet.node(number) for number in range(3)]
    for number, node in enumerate(nodes):
        node.store([doomed(number), replace(OLD, time=NOON + number)])
    fleet.settle(*nodes)
    nodes[2].stop()
    fleet.db(2).load([doomed(3)])  # never shipped
    delete = "delete", "--select", "service_name=old", "--format", "json"

    (counted,) = nodes[0].db.run(*delete, "--dry-run").json()
    assert counted["profiles"] == 3 and answers_with(nodes[1], {"old", "doomed"})
    assert nodes[0].db.run(*delete).json()[0]["profiles"] == 3

    assert answers_with(nodes[1], {"old"})
    nodes[2] = fleet.node(2)
    for node in nodes:
        wait_until(lambda node=node: node.db.count("profiles") == 1, "the nodes' files")
    nodes[1].store([doomed(1)])  # what arrives later stays, also if it is the same
    fleet.settle(*nodes)
    assert_same(export(fleet, "--select", "service_name=old"), [doomed(1)])


def test_delete_without_a_node_and_a_node_that_joins_later(make_fleet, tmp_path):
    fleet = make_fleet("single")
    fleet.db(1).load([doomed(1)])
    node = fleet.node(0)
    node.store([doomed(0), OLD])
    fleet.settle(node)

    result = run(
        "delete", *fleet.options(), "--to", "-1h", "--select", "service_name=old", cwd=tmp_path
    )

    assert result.stdout.startswith("deleted 1 profile ")
    wait_until(lambda: node.db.count("profiles") == 1)
    fleet.settle(fleet.node(1))
    assert_same(export(fleet), [OLD, doomed(1)])


def test_a_statement_has_one_source(make_fleet):
    fleet = make_fleet("single")
    first, second = fleet.node(0), fleet.node(1)
    first.store([OLD])
    second.store([NEW])
    fleet.settle(first, second)
    query = "SELECT (SELECT sum(self) FROM top) AS engine, sum(value_ns) AS views FROM samples"

    reply = first.request("POST", "/api/v1/sql", query)

    assert json.loads(reply.body)["rows"] == [{"engine": 10**7, "views": 10**7}]
    assert "this node's own file" in reply.headers["Profstore-Note"]
    assert set(Store(first).folded()) == {"old", "new"}
