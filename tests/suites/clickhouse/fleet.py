"""Nodes that ship to one database."""

import sqlite3
from contextlib import closing

from support.product import Database, wait_until
from support.summaries import summarized

SHIPPED = """SELECT count(*) FROM _shipping
    WHERE next_part >= coalesce((SELECT max(id) + 1 FROM _parts), 0)
    AND symbols >= coalesce((SELECT max(naming) FROM _location_symbols), 0)"""


def shipping(node):
    return node.get("/api/v1/status").json()["clickhouse"]


def set_arrival(db, arrival=None):
    """By default, each profile arrived at its own time."""
    with closing(sqlite3.connect(db.path, isolation_level=None)) as connection:
        connection.execute("UPDATE _windows SET arrival = coalesce(?, time)", [arrival])


class Fleet:
    def __init__(self, engine, database, serve, folder):
        self.engine, self.database, self.serve, self.folder = engine, database, serve, folder

    def db(self, number):
        return Database(self.folder / f"node{number}.db")

    def options(self, number=0):
        return ["--clickhouse", self.engine.url(number), "--clickhouse-database", self.database]

    def node(self, number=0, *args, interval="200ms"):
        options = [*self.options(number), *self.engine.options, "--clickhouse-interval", interval]
        return self.serve(*options, *args, db=self.db(number))

    def settle(self, *nodes, despite_failures=False):
        """Waits until ClickHouse has all that the nodes have."""

        def is_shipped(node):
            assert despite_failures or "warning: clickhouse" not in node.log, node.log
            return node.db.value(SHIPPED)

        wait_until(lambda: all(map(is_shipped, nodes)), "shipping")

    def summarized(self, *nodes):
        """The first node as a Store, once all that the nodes have is shipped and summarized."""
        self.settle(*nodes)
        stores = list(map(summarized, nodes))
        assert not any("warning: fleet_summaries" in node.log for node in nodes), nodes[0].log
        return stores[0]

    def rows(self, query):
        return self.engine.rows(query, self.database)
