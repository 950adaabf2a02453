-- The public views (docs/sql.md), and the private ones that they are built from. They need nothing
-- but SQLite 3.40.
--
-- SQLite flattens all of these into the user's query. A column that needs another table is a
-- subquery rather than a join, so that it costs nothing unless it is used.

-- Dictionary ------------------------------------------------------------------------------------

CREATE VIEW attributes AS
SELECT id AS attribute_id,
       (SELECT text FROM _strings WHERE id = key_id) AS key,
       value,
       CASE type WHEN 0 THEN 'empty' WHEN 1 THEN 'string' WHEN 2 THEN 'bool' WHEN 3 THEN 'int'
                 WHEN 4 THEN 'double' WHEN 5 THEN 'array' WHEN 6 THEN 'map' ELSE 'bytes' END AS type,
       (SELECT text FROM _strings WHERE id = unit_id) AS unit
FROM _attributes
WHERE id > 0;

CREATE VIEW _pairs AS
SELECT a.id, k.text AS key, a.value, coalesce(a.json, json_quote(a.value)) AS json
FROM _attributes a JOIN _strings k ON k.id = a.key_id
WHERE a.id > 0;

-- Of attributes with one key, the last wins.
CREATE VIEW _objects AS
SELECT id,
       coalesce(json, (SELECT json_group_object(key, json(json))
                       FROM (SELECT pair.key, pair.json, max(member.key)
                             FROM json_each(members) member
                             CROSS JOIN _pairs pair ON pair.id = member.value
                             GROUP BY pair.key))) AS object
FROM _attribute_sets;

CREATE VIEW resources AS
SELECT id AS resource_id, service_name, host_name,
       (SELECT object FROM _objects WHERE id = set_id) AS attributes
FROM _resources;

CREATE VIEW mappings AS
SELECT id AS mapping_id,
       (SELECT text FROM _strings WHERE id = filename_id) AS file,
       (SELECT coalesce(nullif(object ->> '$."process.executable.build_id.gnu"', ''),
                        nullif(object ->> '$."process.executable.build_id.go"', ''),
                        nullif(object ->> '$."process.executable.build_id.htlhash"', ''),
                        nullif(object ->> '$."process.executable.build_id.profiling"', ''))
        FROM _objects WHERE id = set_id) AS build_id,
       memory_start, memory_limit, file_offset,
       (SELECT object FROM _objects WHERE id = set_id) AS attributes
FROM _mappings
WHERE id > 0;

CREATE VIEW functions AS
SELECT id AS function_id,
       (SELECT text FROM _strings WHERE id = name_id) AS name,
       (SELECT text FROM _strings WHERE id = system_name_id) AS system_name,
       (SELECT text FROM _strings WHERE id = filename_id) AS file,
       start_line
FROM _functions
WHERE id > 0;

CREATE VIEW _function_names AS
SELECT f.id, s.text AS name
FROM _functions f JOIN _strings s ON s.id = iif(f.name_id, f.name_id, f.system_name_id)
WHERE s.id > 0;

-- Locations with their lines as sent, or else as found later.
CREATE VIEW _places AS
SELECT l.id, l.mapping_id, l.address, l.set_id,
       coalesce(l.function_id, (SELECT function_id FROM _location_symbols WHERE id = l.id))
           AS function_id,
       coalesce(l.line, (SELECT line FROM _location_symbols WHERE id = l.id)) AS line,
       coalesce(l.column_number, (SELECT column_number FROM _location_symbols WHERE id = l.id))
           AS column_number,
       iif(l.function_id IS NULL, (SELECT lines FROM _location_symbols WHERE id = l.id), l.lines)
           AS lines,
       (SELECT nullif(file, '') FROM mappings WHERE mapping_id = l.mapping_id) AS binary,
       printf('%s+0x%x', (SELECT basename FROM _mappings WHERE id = l.mapping_id), l.address)
           AS nameless,
       (SELECT object ->> '$."profile.frame.type"' FROM _objects WHERE id = l.set_id) AS frame_type
FROM _locations l;

CREATE VIEW locations AS
SELECT id AS location_id,
       coalesce((SELECT name FROM _function_names WHERE id = place.function_id), nameless)
           AS function,
       (SELECT nullif(file, '') FROM functions WHERE function_id = place.function_id) AS file,
       line, column_number, binary, address, frame_type, function_id,
       nullif(mapping_id, 0) AS mapping_id,
       (SELECT object FROM _objects WHERE id = set_id) AS attributes
FROM _places place
WHERE id > 0;

-- Profiles, samples and events ------------------------------------------------------------------

-- Go's block profile yields to the mutex profile of its process, which has the bit 4 in `variant`.
CREATE VIEW _judged_series AS
SELECT *,
       CASE WHEN yields_to_mutex
            THEN EXISTS (SELECT 1 FROM _series mutex
                         WHERE mutex.resource_id = own.resource_id AND mutex.scope_id = own.scope_id
                           AND mutex.kind = 'lock' AND mutex.process = own.process AND mutex.variant & 4)
            END AS yields
FROM _series own;

-- Each part has one window, series and resource, and lies in one of its series' ranges of epochs.
-- The other conditions are always true. They let the planner go from a time to its parts, from a
-- constant profile id to its window, and from a series to the epochs that it has parts in. It
-- reaches the indexes of ids by a skip-scan over the epochs, which the fixed statistics call for.
CREATE VIEW _described_parts AS
SELECT part.profile_id, series.resource_id, resource.service_name, resource.host_name,
       (SELECT text FROM _scopes scope JOIN _strings ON _strings.id = scope.name_id
        WHERE scope.id = series.scope_id) AS scope_name,
       iif(part.flags & 2 OR series.yields, 'other', series.kind) AS kind,
       (SELECT text FROM _strings WHERE id = series.sample_type_id) AS sample_type,
       (SELECT text FROM _strings WHERE id = series.sample_unit_id) AS sample_unit,
       span.time AS time_unix_nano,
       iif(part.flags & 2 OR series.yields, NULL, series.nanoseconds) AS nanoseconds,
       series.temporality,
       resource.set_id AS resource_set,
       (SELECT set_id FROM _scopes WHERE id = series.scope_id) AS scope_set,
       series.set_id AS profile_set,
       series.period, series.period_type_id, series.period_unit_id, series.payload_format_id,
       span.duration, span.arrival, span.revision,
       part.id, part.profile_offset, part.flags, part.layout_id, part.samples, part.extras,
       part.scale, part.total, part.later_samples, part.data,
       -- Whatever depends on this is looked at only after all of these tables.
       0 * (span.id + series.id + resource.id + active.first_epoch + epoch.id) AS zero
FROM _windows span
JOIN _parts part ON span.id = part.id - part.window_offset
                AND likelihood(part.id >= span.id, 0.00001)
                AND likelihood(part.id <= span.last_part, 0.00001)
                AND span.id_prefix IN (substr(part.profile_id, 1, 10), part.profile_id)
JOIN _judged_series series ON series.id = part.series_id
JOIN _resources resource ON resource.id = series.resource_id
JOIN _series_epochs active ON active.series_id = series.id
JOIN _epochs epoch ON epoch.id = (part.id - part.window_offset) >> 11
                  AND (part.id - part.window_offset) >> 11 = +epoch.id
                  AND likelihood(epoch.id >= active.first_epoch, 0.00001)
                  AND likelihood(epoch.id <= active.last_epoch, 0.00001);

CREATE VIEW profiles AS
SELECT profile_id, resource_id, service_name, host_name, scope_name, kind, sample_type, sample_unit,
       time_unix_nano,
       duration AS duration_nano,
       period,
       (SELECT text FROM _strings WHERE id = period_type_id) AS period_type,
       (SELECT text FROM _strings WHERE id = period_unit_id) AS period_unit,
       samples + later_samples AS sample_count,
       total,
       total * nanoseconds AS total_ns,
       (SELECT object FROM _objects WHERE id = profile_set) AS attributes,
       (SELECT nullif(text, '') FROM _strings WHERE id = payload_format_id)
           AS original_payload_format,
       (SELECT payload FROM _payloads WHERE id = part.id) AS original_payload,
       CASE revision WHEN 0 THEN '1.10' WHEN 1 THEN '1.9' WHEN 2 THEN '1.8' WHEN 3 THEN 'pprof'
                     WHEN 4 THEN 'folded' WHEN 5 THEN 'jfr' WHEN 6 THEN 'perf' WHEN 7 THEN 'v8'
                     WHEN 8 THEN 'speedscope' END AS revision,
       arrival AS arrival_unix_nano,
       temporality
FROM _described_parts part
WHERE profile_offset = 0;

-- A row for each observation. `digits` is its sample's record in hex, followed by its own if it is a
-- further one. In packed decimal, a first digit of F is a minus sign. The records of section 1 are
-- the part's samples, and those of section 2 its further observations. Section 0 is the first record
-- where that only continues a sample.
--
-- Each json_each turns expressions into columns. A GROUP BY copies every column that an expression
-- names into its sorter, for each row, and one of those would be the part's whole data.
CREATE VIEW _records AS
SELECT part.*, layout.*, section.n AS section, unit.atom AS unit_nanoseconds,
       record.key AS digits, record.atom AS sum
FROM _described_parts part
JOIN _layouts layout ON layout.id = part.layout_id
JOIN _slots section ON section.n <= 1 + (extras > 0) AND (+section.n OR flags & 1)
JOIN json_each(json_quote(nanoseconds + zero * layout.id * section.n)) unit
JOIN json_each((
    SELECT json_group_object(
               iif(section.n < 2, hex(substr(data, at + 1, sample_size)),
                   hex(substr(data, at + 1, sample_size)) || hex(substr(data, extra_at + 1, extra_size))),
               CASE WHEN NOT sum_digits THEN scale
                    WHEN has_negatives
                    THEN scale * CAST(replace(hex(substr(data, at + sum_at / 2 + 1, sum_digits / 2)), 'F', '-')
                                      AS INTEGER)
                    ELSE scale * CAST(hex(substr(data, at + sum_at / 2 + 1, sum_digits / 2)) AS INTEGER) END)
    FROM (SELECT *, sample_size * CASE section.n WHEN 1 THEN n + (flags & 1) WHEN 0 THEN 0
                                  ELSE CAST(hex(substr(data, extra_at + 1, 2)) AS INTEGER) END AS at
          FROM (SELECT n, samples * sample_size + n * extra_size AS extra_at FROM _slots))
    WHERE n < CASE section.n + unit.rowid WHEN 1 THEN samples - (flags & 1) WHEN 0 THEN 1 ELSE extras END)) record;

-- A sample with no link has link 0, since SQLite would not start a LEFT JOIN from a list of trace ids.
CREATE VIEW _fields AS
SELECT record.*, link.trace_id, link.span_id,
       CAST(substr(digits, 1, stack_digits) AS INTEGER) AS stack_id,
       CAST(substr(digits, set_at, set_digits) AS INTEGER) AS sample_set
FROM _records record
JOIN _links link
  ON link.id = CASE WHEN link_digits AND CAST(substr(digits, link_at, link_digits) AS INTEGER)
                    THEN record.id * 256 + CAST(substr(digits, link_at, link_digits) AS INTEGER)
                    ELSE 0 END
 AND likelihood(record.id >= link.id >> 8, 0.00001)
 AND likelihood(record.id <= iif(link.id, link.id >> 8, 1 << 62), 0.00001);

CREATE VIEW _observations AS
SELECT *,
       CASE WHEN value_digits
            THEN scale * CAST(replace(substr(digits, -time_digits - value_digits, value_digits), 'F', '-')
                              AS INTEGER)
            WHEN has_values THEN sum
            ELSE 1 END AS value,
       CASE WHEN time_digits
            THEN time_unix_nano + CAST(replace(substr(digits, -time_digits), 'F', '-') AS INTEGER)
            END AS event_time_unix_nano,
       coalesce((SELECT executable_name FROM _attribute_sets WHERE id = sample_set),
                (SELECT executable_name FROM _attribute_sets WHERE id = profile_set),
                (SELECT executable_name FROM _attribute_sets WHERE id = scope_set),
                (SELECT executable_name FROM _attribute_sets WHERE id = resource_set))
           AS executable_name,
       coalesce((SELECT thread_name FROM _attribute_sets WHERE id = sample_set),
                (SELECT thread_name FROM _attribute_sets WHERE id = profile_set),
                (SELECT thread_name FROM _attribute_sets WHERE id = scope_set),
                (SELECT thread_name FROM _attribute_sets WHERE id = resource_set)) AS thread_name,
       (SELECT object FROM _objects WHERE id = sample_set) AS attributes,
       coalesce(
           json_patch(
               iif(scope_set OR profile_set,
                   json_patch(json_patch((SELECT json FROM _attribute_sets WHERE id = resource_set),
                                         (SELECT json FROM _attribute_sets WHERE id = scope_set)),
                              (SELECT json FROM _attribute_sets WHERE id = profile_set)),
                   (SELECT json FROM _attribute_sets WHERE id = resource_set)),
               (SELECT json FROM _attribute_sets WHERE id = sample_set)),
           (SELECT json_group_object(key, json(json))
            FROM (SELECT pair.key, pair.json, max((level.key << 32) + member.key)
                  FROM json_each(json_array(resource_set, scope_set, profile_set, sample_set)) level
                  CROSS JOIN _attribute_sets own ON own.id = level.value
                  CROSS JOIN json_each(own.members) member
                  CROSS JOIN _pairs pair ON pair.id = member.value
                  GROUP BY pair.key))) AS labels
FROM _fields;

CREATE VIEW samples AS
SELECT profile_id, resource_id, service_name, host_name, scope_name, kind, sample_type, sample_unit,
       time_unix_nano, stack_id,
       sum AS value,
       sum * unit_nanoseconds AS value_ns,
       coalesce(executable_name, thread_name) AS process_name,
       thread_name, trace_id, span_id, attributes, labels, temporality
FROM _observations
WHERE section = 1;

CREATE VIEW events AS
SELECT profile_id, resource_id, service_name, host_name, scope_name, kind, sample_type, sample_unit,
       time_unix_nano, stack_id, event_time_unix_nano, value,
       value * unit_nanoseconds AS value_ns,
       coalesce(executable_name, thread_name) AS process_name,
       thread_name, trace_id, span_id, attributes, labels, temporality
FROM _observations;
