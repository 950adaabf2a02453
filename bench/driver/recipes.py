"""The queries of docs/cookbook.md."""

import re

from driver.process import ROOT

RECENT = "time_unix_nano > (unixepoch() - 900) * 1000000000"


def on_plain_views(condition: str = "1") -> dict[str, str]:
    """Each recipe's last query, by title, with `condition` in place of the last 15 minutes."""
    found = {}
    for section in (ROOT / "docs" / "cookbook.md").read_text().split("\n## ")[1:]:
        query = re.findall(r"```sql\n(.*?)```", section, re.DOTALL)[-1]
        found[section.partition("\n")[0]] = query.replace(RECENT, condition)
    return found
