-- What Grafana's Profiles Drilldown keeps on its server: see server/pyroscope/read/settings.c.
CREATE TABLE _settings (
    name TEXT PRIMARY KEY,
    value TEXT NOT NULL,
    modified INTEGER NOT NULL -- Unix milliseconds
) WITHOUT ROWID;
