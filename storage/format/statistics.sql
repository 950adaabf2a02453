-- Fixed statistics, so that every client plans the views the same way. They are not real counts, but
-- rank the ways in: an id, a resource, a time range, a service. The large ones keep the planner
-- from reading a whole table for a Bloom filter. That of _slots is small, or the cost of unpacking
-- would drown that of finding the parts. tests/sql/test_plans.py holds them to all this.
INSERT INTO sqlite_stat1 VALUES
    ('_stacks', NULL, '1000000000000'),
    ('_resources', '_resources_by_service', '10000 150'),
    ('_series', '_series_by_resource', '10000 1 1 1 1'),
    ('_windows', '_windows_by_time', '10000000 2'),
    ('_windows', '_windows_by_profile_id', '10000000 100000 1'),
    ('_layouts', NULL, '1000000000'),
    ('_parts', '_parts_by_series', '1000000000 1000000 100'),
    ('_links', '_links_by_trace', '1000000000000 10000000000 1'),
    ('_dumps', '_dumps_in_order', '10000000 1000 1000 1 1'),
    ('_baselines', '_baselines_by_chain', '10000 100 1'),
    ('_slots', NULL, '4');
