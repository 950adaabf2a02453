-- What the symbolizer knows between runs. The names that it finds are stored with the locations.

-- ELF files in the store's own folder and in the operator's. An id that a file lacks is NULL.
CREATE TABLE _symbol_files (
    path       BLOB PRIMARY KEY,
    stamp      INTEGER NOT NULL, -- changes when the file does
    size       INTEGER NOT NULL,
    gnu        TEXT,
    go         TEXT,
    htlhash    TEXT,
    supplement TEXT,             -- the GNU id of the file that holds its shared DWARF
    quality    INTEGER NOT NULL,
    layout     BLOB,
    fresh      INTEGER NOT NULL DEFAULT 1, -- not yet tried on the locations up to the cursor
    problem    TEXT,             -- why it could not be read
    failures   INTEGER NOT NULL DEFAULT 0,
    retry_at   INTEGER           -- until then it is not used
) WITHOUT ROWID;
CREATE INDEX _symbol_files_by_gnu ON _symbol_files (gnu);
CREATE INDEX _symbol_files_by_go ON _symbol_files (go);
CREATE INDEX _symbol_files_by_htlhash ON _symbol_files (htlhash);

-- Build ids to ask debuginfod for. A row stays as long as its mapping, so that a server whose
-- file turns out to be damaged is not asked again at once.
CREATE TABLE _symbol_lookups (
    gnu        TEXT PRIMARY KEY,
    mapping_id INTEGER NOT NULL,
    problem    TEXT,
    failures   INTEGER NOT NULL DEFAULT 0,
    retry_at   INTEGER NOT NULL DEFAULT 0
) WITHOUT ROWID;

CREATE TABLE _symbol_progress (
    cursor  INTEGER NOT NULL, -- the last location that was looked at
    servers INTEGER NOT NULL  -- a hash of the debuginfod servers that the failures are about
);
INSERT INTO _symbol_progress VALUES (0, 0);
