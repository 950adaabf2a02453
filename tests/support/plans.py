"""SQLite's plans for statements whose parameters are not known."""

import re
import sqlite3


def explain(connection, sql):
    """The steps of the plan, or None if the text is no whole statement."""
    numbered = max(map(int, re.findall(r"\?(\d+)", sql)), default=0)
    # A plain parameter may or may not come before the numbered ones.
    for count in range(numbered, numbered + len(re.findall(r"\?(?!\d)", sql)) + 1):
        try:
            rows = connection.execute(f"EXPLAIN QUERY PLAN {sql}", [None] * count).fetchall()
        except (sqlite3.ProgrammingError, sqlite3.OperationalError):
            continue
        return [step for *_, step in rows]
    return None
