-- What lets a query's cost follow its selection. All of it is derived from the parts and the
-- dictionary, by storage/index. A block is 32 epochs. A `spelling` is a key's key_spelling_hash.

-- What upkeep has yet to do. Until it has, readers go to the parts themselves.
CREATE TABLE _index_tasks (
    kind INTEGER NOT NULL, -- enum index_task
    number INTEGER NOT NULL,
    PRIMARY KEY (kind, number)
) WITHOUT ROWID;

-- Stretches of epochs that hold all of a series' parts. A series has a few, which do not overlap.
CREATE TABLE _series_epochs (
    series_id INTEGER NOT NULL,
    first_epoch INTEGER NOT NULL,
    last_epoch INTEGER NOT NULL,
    PRIMARY KEY (series_id, first_epoch)
) WITHOUT ROWID;

-- The windows of one epoch whose events begin in the same hour and end in the same hour.
CREATE TABLE _segments (
    id INTEGER PRIMARY KEY, -- 4,096 times the epoch, plus a number
    earliest INTEGER NOT NULL,
    latest INTEGER NOT NULL,
    parts BLOB NOT NULL,  -- ranges of ids, as varints
    hours BLOB NOT NULL,  -- its rows in _segment_hours, as varints
    totals BLOB NOT NULL, -- see totals.c
    -- The same by attribute set. NULL where it would not be much smaller than the samples. Empty
    -- where the values are so large that no sum of the segment can be trusted.
    set_totals BLOB
);

-- The time index: each hour in which a segment has events.
CREATE TABLE _segment_hours (
    hour INTEGER NOT NULL,
    segment_id INTEGER NOT NULL,
    earliest INTEGER NOT NULL,
    latest INTEGER NOT NULL,
    PRIMARY KEY (hour, segment_id)
) WITHOUT ROWID;

-- The series of a block by the attributes of their resource, scope and profiles: see postings.c.
CREATE TABLE _postings (
    block INTEGER NOT NULL,
    key INTEGER NOT NULL,
    value NOT NULL,
    first_series INTEGER NOT NULL,
    other_series BLOB NOT NULL, -- differences, as varints
    PRIMARY KEY (block, key, value, first_series)
) WITHOUT ROWID;

-- The series of a block whose samples have an attribute with this key.
CREATE TABLE _sample_key_series (
    block INTEGER NOT NULL,
    spelling INTEGER NOT NULL,
    series_id INTEGER NOT NULL,
    PRIMARY KEY (block, spelling, series_id)
) WITHOUT ROWID;

-- The attributes with one key, of 1,024 consecutive attribute sets: see set_columns.c.
CREATE TABLE _set_columns (
    chunk INTEGER NOT NULL,
    spelling INTEGER NOT NULL,
    cells BLOB NOT NULL,
    PRIMARY KEY (chunk, spelling)
);

-- What the views join with where a sample has no link.
INSERT INTO _links VALUES (0, 0, x'', x'');
