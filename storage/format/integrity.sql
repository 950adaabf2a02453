-- What finds damage, and what an upgrade has left to do.

-- The sum of the hashes of a block of a table's rows: see checksums.h.
CREATE TABLE _checksums (
    name TEXT NOT NULL,
    block INTEGER NOT NULL,
    row_count INTEGER NOT NULL,
    checksum INTEGER NOT NULL,
    PRIMARY KEY (name, block)
) WITHOUT ROWID;

-- Parts below this id were stored without checksums, so `check` tests their fingerprints too.
ALTER TABLE _store ADD COLUMN checksummed_from INTEGER;

-- Where the scrub goes on after a restart.
ALTER TABLE _store ADD COLUMN scrub_table TEXT;
ALTER TABLE _store ADD COLUMN scrub_block INTEGER;

-- The steps of an upgrade, in order. Each goes through the ids or blocks from `first` to `last`,
-- and is done once `next` is past them. All rows go when the last step is done.
CREATE TABLE _upgrade (
    id INTEGER PRIMARY KEY,
    name TEXT NOT NULL,          -- of a backfill, or of the table that gets checksums
    is_backfill INTEGER NOT NULL,
    first INTEGER NOT NULL,
    next INTEGER NOT NULL,
    last INTEGER NOT NULL
);
