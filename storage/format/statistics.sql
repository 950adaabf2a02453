-- Fixed statistics, so that every client plans the views the same way. They are not real counts, but
-- rank the ways in: an id, a resource, a time range, a service, and far behind, so that a long IN
-- list still wins, a whole table. For that, a table's own row must follow those of its indexes.
-- Large tables also keep the planner from reading one whole for a Bloom filter. _slots is small, or
-- the cost of unpacking would drown that of finding the parts. tests/sql/test_plans.py holds them
-- to all this. SQLite 3.40 reads the numbers modulo 2^32.
--
-- The indexes of _windows look so much smaller than the table that a statement which goes by its ids
-- must say NOT INDEXED, or it may read a whole index.
INSERT INTO sqlite_stat1 VALUES
    ('_stacks', NULL, '4000000000'),
    ('_resources', '_resources_by_service', '4000000000 2000'),
    ('_series', '_series_by_resource', '4000000000 1 1 1 1'),
    ('_series_epochs', '_series_epochs', '4000000000 1 1'),
    ('_epochs', NULL, '4000000000'),
    ('_windows', '_windows_by_time', '100000 2'),
    ('_windows', '_windows_by_profile_id', '100000 1000 1'),
    ('_windows', NULL, '4000000000'),
    ('_layouts', NULL, '4000000000'),
    ('_parts', '_parts_by_series', '4000000000 1000000 30'),
    ('_links', '_links_by_trace', '4000000000 40000000 1'),
    ('_dumps', '_dumps_in_order', '10000000 1000 1000 1 1'),
    ('_baselines', '_baselines_by_chain', '10000 100 1'),
    ('_slots', NULL, '4');
