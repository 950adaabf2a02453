-- What series mean, and what cumulative dumps need. docs/storage.md describes both.

ALTER TABLE _series ADD COLUMN variant INTEGER;         -- enum variant
ALTER TABLE _series ADD COLUMN process INTEGER;         -- process_of
ALTER TABLE _series ADD COLUMN temporality TEXT;        -- struct measure
ALTER TABLE _series ADD COLUMN yields_to_mutex INTEGER; -- struct measure
ALTER TABLE _series ADD COLUMN family INTEGER;          -- family_of
ALTER TABLE _series ADD COLUMN stream INTEGER;          -- stream_of; 0 if it cannot be cumulative

-- The profiles that are read as their increase over the one before them in their chain. A chain is
-- a stream and a start: the time that its dumps share, or 0 if each has its own.
CREATE TABLE _dumps (
    id INTEGER PRIMARY KEY, -- that of the profile's first part
    stream INTEGER NOT NULL,
    start INTEGER NOT NULL,
    taken INTEGER NOT NULL, -- its time plus its duration
    total INTEGER NOT NULL, -- as sent; it orders dumps that were taken at once
    previous INTEGER        -- when the dump that it was compared with was taken
);
CREATE INDEX _dumps_in_order ON _dumps (stream, start, taken, total);

-- For a part with the flag 16, whose data holds increases: each observation's value as it was sent,
-- in packed decimal of one width. It is empty if the samples had only timestamps.
CREATE TABLE _sent_values (
    id INTEGER PRIMARY KEY, -- the part's
    data BLOB NOT NULL
);

-- The counters of a chain's last dump, after that was deleted, for the next one to be compared with.
CREATE TABLE _baselines (
    id INTEGER PRIMARY KEY,
    stream INTEGER NOT NULL,
    start INTEGER NOT NULL,
    taken INTEGER NOT NULL,
    written INTEGER NOT NULL, -- the bytes of the rows up to this one, deleted ones too
    counters BLOB NOT NULL    -- struct counter, by content hash: the dictionary may be collected
);
CREATE UNIQUE INDEX _baselines_by_chain ON _baselines (start, stream);
