-- The private tables. docs/storage.md gives the reasons for their shape; views.sql is the public face.
--
-- Rows are appended, and no index has a random key at its front. Ids are never reused. In the
-- dictionary, id 0 is the empty entry, and an entry refers only to tables above it, or to smaller
-- ids in its own. Unsigned 64-bit numbers are kept as the signed number with the same bits.

CREATE TABLE _store (
    identity INTEGER NOT NULL,
    -- Counters for readers' caches: see reader_versions.
    symbols INTEGER NOT NULL DEFAULT 0,
    deletions INTEGER NOT NULL DEFAULT 0,
    siblings INTEGER NOT NULL DEFAULT 0,
    -- The value of `deletions` when unused dictionary entries were last collected.
    collected INTEGER NOT NULL DEFAULT 0
);
INSERT INTO _store (identity) VALUES (random());

-- Dictionary ------------------------------------------------------------------------------------

CREATE TABLE _strings (
    id INTEGER PRIMARY KEY,
    text TEXT NOT NULL, -- valid UTF-8
    raw BLOB            -- what was sent, where that differs
);
INSERT INTO _strings VALUES (0, '', NULL);

CREATE TABLE _attributes (
    id INTEGER PRIMARY KEY,
    key_id INTEGER NOT NULL,
    unit_id INTEGER NOT NULL,
    type INTEGER NOT NULL, -- enum value_type
    value,                 -- as SQL shows it
    json TEXT,             -- where json_quote(value) would be wrong
    raw BLOB               -- an AnyValue message, unless `value` is exactly the string or integer
);
INSERT INTO _attributes VALUES (0, 0, 0, 0, NULL, NULL, NULL);

CREATE TABLE _attribute_sets (
    id INTEGER PRIMARY KEY,
    members TEXT NOT NULL, -- a JSON array of attribute ids
    thread_name TEXT,
    executable_name TEXT,
    json TEXT              -- the members as an object, if it is small and json_patch can merge it
);
INSERT INTO _attribute_sets VALUES (0, '[]', NULL, NULL, '{}');

CREATE TABLE _mappings (
    id INTEGER PRIMARY KEY,
    filename_id INTEGER NOT NULL,
    set_id INTEGER NOT NULL,
    memory_start INTEGER NOT NULL,
    memory_limit INTEGER NOT NULL,
    file_offset INTEGER NOT NULL,
    basename TEXT NOT NULL
);
INSERT INTO _mappings VALUES (0, 0, 0, 0, 0, 0, '');

CREATE TABLE _functions (
    id INTEGER PRIMARY KEY,
    name_id INTEGER NOT NULL,
    system_name_id INTEGER NOT NULL,
    filename_id INTEGER NOT NULL,
    start_line INTEGER NOT NULL
);
INSERT INTO _functions VALUES (0, 0, 0, 0, 0);

CREATE TABLE _locations (
    id INTEGER PRIMARY KEY,
    function_id INTEGER, -- of the innermost line; NULL if there are no lines
    line INTEGER,
    column_number INTEGER,
    lines TEXT,          -- if there are several: all, as JSON [[function_id, line, column], ...]
    mapping_id INTEGER NOT NULL,
    set_id INTEGER NOT NULL,
    address INTEGER NOT NULL
);
INSERT INTO _locations VALUES (0, NULL, NULL, NULL, NULL, 0, 0, 0);

-- Lines found later, for a location that was sent with none.
CREATE TABLE _location_symbols (
    id INTEGER PRIMARY KEY, -- the location's
    function_id INTEGER NOT NULL,
    line INTEGER NOT NULL,
    column_number INTEGER NOT NULL,
    lines TEXT,
    quality INTEGER NOT NULL,
    naming INTEGER NOT NULL -- the value that it gave _store.symbols
);
CREATE INDEX _location_symbols_by_naming ON _location_symbols (naming);

-- From the root, a stack's frames are the first `kept` of its base, then `middle`, then the leaf.
-- Row 0, the empty stack, exists only while a sample has it.
CREATE TABLE _stacks (
    id INTEGER PRIMARY KEY,
    leaf INTEGER,           -- a location id
    base INTEGER NOT NULL,
    shape INTEGER NOT NULL,
    middle BLOB NOT NULL,   -- location ids in packed decimal, each `width` bytes
    leaf_name_id INTEGER NOT NULL, -- a short cut for the views; 0 if it was sent without a name
    kept INTEGER AS (shape >> 3),
    width INTEGER AS (shape & 7)
);

CREATE TABLE _scopes (
    id INTEGER PRIMARY KEY,
    name_id INTEGER NOT NULL,
    version_id INTEGER NOT NULL,
    schema_url_id INTEGER NOT NULL,
    set_id INTEGER NOT NULL,
    dropped_attributes INTEGER NOT NULL
);

CREATE TABLE _resources (
    id INTEGER PRIMARY KEY,
    service_name TEXT NOT NULL,
    host_name TEXT,
    schema_url_id INTEGER NOT NULL,
    set_id INTEGER NOT NULL,
    dropped_attributes INTEGER NOT NULL,
    entity_refs BLOB -- a Resource message with that field alone
);
CREATE INDEX _resources_by_service ON _resources (service_name);

-- What the profiles of one source have in common.
CREATE TABLE _series (
    id INTEGER PRIMARY KEY,
    resource_id INTEGER NOT NULL,
    scope_id INTEGER NOT NULL,
    set_id INTEGER NOT NULL,
    sample_type_id INTEGER NOT NULL,
    sample_unit_id INTEGER NOT NULL,
    period_type_id INTEGER NOT NULL,
    period_unit_id INTEGER NOT NULL,
    payload_format_id INTEGER NOT NULL,
    period INTEGER NOT NULL,
    dropped_attributes INTEGER NOT NULL,
    -- struct measure
    kind TEXT NOT NULL,
    nanoseconds INTEGER,
    rank INTEGER NOT NULL
);
CREATE INDEX _series_by_resource ON _series (resource_id, scope_id, kind, rank);

-- Samples ---------------------------------------------------------------------------------------

-- An epoch is the windows whose ids agree above the low 11 bits, with their parts. An index that
-- starts with the epoch takes inserts only near its end, and is searched once for each epoch.
CREATE TABLE _epochs (
    id INTEGER PRIMARY KEY,
    earliest INTEGER NOT NULL,
    latest INTEGER NOT NULL,
    profiles INTEGER NOT NULL,
    samples INTEGER NOT NULL
);

-- struct window
CREATE TABLE _windows (
    id INTEGER PRIMARY KEY, -- that of its first part
    last_part INTEGER NOT NULL,
    time INTEGER NOT NULL,
    duration INTEGER NOT NULL,
    dated INTEGER NOT NULL,
    earliest INTEGER NOT NULL,
    latest INTEGER NOT NULL,
    arrival INTEGER NOT NULL,
    revision INTEGER NOT NULL,
    id_prefix TEXT NOT NULL -- the first 10 digits of its profiles' assigned ids, or all of a sent one
);
CREATE INDEX _windows_by_time ON _windows (time);
CREATE INDEX _windows_by_profile_id ON _windows (id >> 11, id_prefix);

-- Where the fields of a part's records are: see layout.h. Sizes are in bytes. Positions are in
-- digits, and count from 1 as substr does.
CREATE TABLE _layouts (
    id INTEGER PRIMARY KEY,
    stack_digits INTEGER NOT NULL,
    set_at INTEGER NOT NULL,
    set_digits INTEGER NOT NULL,
    link_at INTEGER NOT NULL,
    link_digits INTEGER NOT NULL,
    sum_at INTEGER NOT NULL,
    sum_digits INTEGER NOT NULL,
    value_digits INTEGER NOT NULL,
    time_digits INTEGER NOT NULL,
    sample_size INTEGER NOT NULL,
    extra_size INTEGER NOT NULL,
    has_values INTEGER NOT NULL,
    has_negatives INTEGER NOT NULL
);

-- struct part
CREATE TABLE _parts (
    id INTEGER PRIMARY KEY,
    window_offset INTEGER NOT NULL,  -- from its window's id
    series_id INTEGER NOT NULL,
    profile_offset INTEGER NOT NULL, -- from its profile's first part
    flags INTEGER NOT NULL,          -- 1 continued, 2 shadowed, 4 id was sent, 8 has a payload
    layout_id INTEGER NOT NULL,
    samples INTEGER NOT NULL,
    extras INTEGER NOT NULL,         -- observations after the first of each sample
    scale INTEGER NOT NULL,
    total INTEGER NOT NULL,          -- of the profile, in its first part
    later_samples INTEGER NOT NULL,  -- the profile's samples in later parts, in its first part
    -- The sent id, if any, and then the 16 bytes of the fingerprint, which is also the assigned id.
    identity BLOB NOT NULL,
    data BLOB NOT NULL,
    profile_id TEXT AS (lower(hex(substr(identity, 1, iif(flags & 4, length(identity) - 16, 16)))))
);
CREATE INDEX _parts_by_series ON _parts ((id - window_offset) >> 11, series_id);

CREATE TABLE _payloads (
    id INTEGER PRIMARY KEY, -- that of the profile's first part
    payload BLOB NOT NULL
);

-- A part may have hundreds of links, so they have epochs of their own, of about 2,048 links.
CREATE TABLE _links (
    id INTEGER PRIMARY KEY, -- 256 times the part's id, plus its number within the part
    epoch INTEGER NOT NULL,
    trace BLOB NOT NULL,
    span BLOB NOT NULL,
    trace_id TEXT AS (iif(trace = zeroblob(length(trace)), NULL, lower(hex(trace)))),
    span_id TEXT AS (iif(span = zeroblob(length(span)), NULL, lower(hex(span))))
);
CREATE INDEX _links_by_trace ON _links (epoch, trace_id);

-- Only format 1 uses this. _sample_key_series has taken its place.
CREATE TABLE _sample_keys (
    key BLOB UNIQUE
);

-- The integers that unpack a part.
CREATE TABLE _slots (n INTEGER PRIMARY KEY);
WITH RECURSIVE counter (n) AS (SELECT 0 UNION ALL SELECT n + 1 FROM counter WHERE n < 511)
INSERT INTO _slots SELECT n FROM counter;

-- The hash index: ids by content hash -------------------------------------------------------------

CREATE TABLE _id_ranges (
    kind INTEGER PRIMARY KEY,  -- enum entry_kind
    next_id INTEGER NOT NULL,  -- no id below this is free, even if its row is gone
    in_runs INTEGER NOT NULL   -- the ids below this are in a run
);

CREATE TABLE _runs (
    id INTEGER PRIMARY KEY,
    bits INTEGER NOT NULL,
    width INTEGER NOT NULL,
    entries INTEGER NOT NULL
);

CREATE TABLE _run_buckets (
    id INTEGER PRIMARY KEY, -- the run's id above bit 32, and the hashes' top `bits` bits below
    entries BLOB NOT NULL
);
