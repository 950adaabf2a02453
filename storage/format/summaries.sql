-- Summaries: exact totals and a weighted subset of the stacks. docs/storage.md gives the reasons for
-- their shape, and storage/summary/blocks.h the rules that hold between these tables.

CREATE TABLE _summary_state (
    history INTEGER NOT NULL,   -- how long history is kept, or 0
    horizon INTEGER NOT NULL,   -- history holds the parts below this id, even if some are still there
    next_part INTEGER NOT NULL, -- the parts from this id on are in no chunk yet
    next_summary INTEGER NOT NULL,
    edits INTEGER NOT NULL      -- changes whenever a block is removed or changed
);
INSERT INTO _summary_state VALUES (0, 0, 1, 1, 0);

-- struct summary_chunk
CREATE TABLE _summary_chunks (
    id INTEGER PRIMARY KEY,
    first_part INTEGER NOT NULL,
    end_part INTEGER NOT NULL,
    samples INTEGER NOT NULL,
    state INTEGER NOT NULL,
    version INTEGER NOT NULL
);
CREATE INDEX _summary_chunks_by_end ON _summary_chunks (end_part);
CREATE INDEX _summary_chunks_unbuilt ON _summary_chunks (end_part) WHERE state != 1;

-- struct summary_block
CREATE TABLE _summary_blocks (
    id INTEGER PRIMARY KEY, -- that of its first summary
    parent INTEGER NOT NULL, -- 0 for none; -1 once it is discarded, until its rows are deleted
    chunk INTEGER NOT NULL,
    level INTEGER NOT NULL,
    history INTEGER NOT NULL,
    has_children INTEGER NOT NULL,
    earliest INTEGER NOT NULL,
    latest INTEGER NOT NULL,
    arrival INTEGER NOT NULL,
    events INTEGER NOT NULL,
    bytes INTEGER NOT NULL
);
CREATE INDEX _summary_blocks_by_parent ON _summary_blocks (parent);
CREATE INDEX _summary_blocks_by_chunk ON _summary_blocks (chunk) WHERE chunk != 0;
CREATE INDEX _summary_blocks_of_history ON _summary_blocks (has_children, latest) WHERE history;

-- struct stored_summary
CREATE TABLE _summaries (
    id INTEGER PRIMARY KEY,
    block INTEGER NOT NULL,
    subject INTEGER NOT NULL,
    flags INTEGER NOT NULL, -- 1 negative, 2 redundant, 4 its picks have weights of their own
    picks INTEGER NOT NULL,
    layers INTEGER NOT NULL,
    mass REAL NOT NULL,
    noise REAL NOT NULL,
    series BLOB NOT NULL,
    sample_keys BLOB NOT NULL,
    -- For the view `history`: [[series, Unix second, seconds, profiles, events, total], ...]
    totals TEXT,
    cells BLOB NOT NULL
);
CREATE INDEX _summaries_by_block ON _summaries (block);

CREATE TABLE _summary_layers (
    id INTEGER PRIMARY KEY, -- 16 times its summary's, plus its number
    data BLOB NOT NULL
);
