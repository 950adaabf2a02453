-- The views in ClickHouse, named like those in SQLite. An @ stands for the database. They keep to
-- what ClickHouse 18.16 has: one join to a SELECT, and no JSON functions.

CREATE VIEW _objects AS
SELECT id AS set_id, names AS own_names, pairs AS own_pairs, thread_name AS own_thread,
       executable_name AS own_executable,
       concat('{', arrayStringConcat(pairs, ','), '}') AS object
FROM @._sets LIMIT 1 BY id;

CREATE VIEW _places AS
SELECT * FROM @._locations ORDER BY version DESC LIMIT 1 BY id;

CREATE VIEW attributes AS
SELECT DISTINCT key, value,
       arrayElement(['empty', 'string', 'bool', 'int', 'double', 'array', 'map', 'bytes'], code + 1) AS type,
       unit
FROM @._sets ARRAY JOIN keys AS key, texts AS value, types AS code, units AS unit
WHERE key != '' OR code != 0 OR unit != '';

CREATE VIEW functions AS
SELECT DISTINCT function_id, name, system_name, file, start_line
FROM @._locations
ARRAY JOIN function_ids AS function_id, function_names AS name, system_names AS system_name,
           files AS file, start_lines AS start_line
WHERE function_id != 0;

CREATE VIEW mappings AS
SELECT mapping_id, file, memory_start, memory_limit, file_offset,
       if(object = '', '{}', object) AS attributes
FROM (SELECT DISTINCT mapping_id, mapping_file AS file, memory_start, memory_limit, file_offset,
             mapping_set AS set_id
      FROM @._locations WHERE mapping_id != 0)
ANY LEFT JOIN (SELECT set_id, object FROM @._objects) USING set_id;

CREATE VIEW locations AS
SELECT id AS location_id, frame_names[1] AS function, files[1] AS file, lines[1] AS line,
       column_numbers[1] AS column_number, mapping_file AS binary, address, frame_type,
       function_ids[1] AS function_id, mapping_id, if(object = '', '{}', object) AS attributes
FROM (SELECT * FROM @._places)
ANY LEFT JOIN (SELECT set_id, object FROM @._objects) USING set_id;

-- A row for each frame of each stack, in no order. `place` sorts them from the leaf.
CREATE VIEW _frames AS
SELECT stack_id, position * 65536 + nth AS place, function, file, line, binary, address, frame_type,
       inlined, location_id
FROM (SELECT stack_id, location_id, toUInt64(number) AS position
      FROM (SELECT id AS stack_id, location_ids FROM @._stacks LIMIT 1 BY id)
      ARRAY JOIN location_ids AS location_id, arrayEnumerate(location_ids) AS number)
ALL INNER JOIN (
    SELECT id AS location_id, nth, function, files[nth] AS file, lines[nth] AS line,
           mapping_file AS binary, address, frame_type, nth < length(lines) AS inlined
    FROM @._places ARRAY JOIN frame_names AS function, arrayEnumerate(frame_names) AS nth
) USING location_id;

CREATE VIEW frames AS
SELECT stack_id, number - 1 AS depth, frame.2 AS function, frame.3 AS file, frame.4 AS line,
       frame.5 AS binary, frame.6 AS address, frame.7 AS frame_type, frame.8 AS inlined,
       frame.9 AS location_id
FROM (SELECT stack_id,
             arraySort(x -> x.1, groupArray((place, function, file, line, binary, address, frame_type,
                                             inlined, location_id))) AS sorted
      FROM @._frames GROUP BY stack_id)
ARRAY JOIN sorted AS frame, arrayEnumerate(sorted) AS number;

CREATE VIEW stacks AS
SELECT stack_id, argMin(function, place) AS leaf,
       arrayStringConcat(arrayReverseSort((x, y) -> y, groupArray(function), groupArray(place)), ';') AS folded
FROM @._frames GROUP BY stack_id;

CREATE VIEW resources AS
SELECT resource_id, service_name, host_name, if(object = '', '{}', object) AS attributes
FROM (SELECT DISTINCT resource_id, service_name, host_name, resource_set AS set_id FROM @._series)
ANY LEFT JOIN (SELECT set_id, object FROM @._objects) USING set_id;

-- Go's block profile yields to the mutex profile of its process, which has the bit 4 in `variant`.
CREATE VIEW _judged_series AS
SELECT id AS series, resource_id, service_name, host_name, scope_name, kind AS series_kind,
       sample_type, sample_unit, period, period_type, period_unit, nanoseconds, profile_set,
       payload_format, names, pairs, thread_name AS outer_thread, executable_name AS outer_executable,
       temporality AS series_temporality, yields_to_mutex AND has_mutex AS yields
FROM (SELECT * FROM @._series ORDER BY version DESC LIMIT 1 BY id)
ANY LEFT JOIN (SELECT DISTINCT process, toUInt8(1) AS has_mutex FROM @._series
               WHERE bitAnd(variant, 4) != 0) USING process;

CREATE VIEW _described AS
SELECT lower(hex(if(sent_id = '', substring(fingerprint, 1, 16), sent_id))) AS profile_id, resource_id,
       service_name, host_name, scope_name,
       if(known_shadowed OR sibling_rank < best OR yields, 'other', series_kind) AS kind,
       sample_type, sample_unit, time AS time_unix_nano, duration, period, period_type, period_unit,
       nullIf(if(known_shadowed OR sibling_rank < best OR yields, 0, nanoseconds), 0) AS scale,
       if(empty(event_sent), series_temporality, 'cumulative') AS temporality,
       sample_count, total, profile_set, payload_format, payload, revision, arrival, names, pairs,
       outer_thread, outer_executable, trace_ids, span_ids, event_stack, event_set, event_link,
       event_value, event_offset, event_flags
FROM (SELECT * FROM (SELECT * FROM @._profiles FINAL WHERE NOT moved)
      ANY LEFT JOIN (SELECT sibling, max(sibling_rank) AS best FROM @._profiles WHERE sibling != 0
                     GROUP BY sibling HAVING min(sibling_rank) < best) USING sibling)
ANY LEFT JOIN (SELECT * FROM @._judged_series) USING series;

CREATE VIEW profiles AS
SELECT profile_id, resource_id, service_name, host_name, scope_name, kind, sample_type, sample_unit,
       time_unix_nano, duration AS duration_nano, period, period_type, period_unit, sample_count, total,
       total * scale AS total_ns, if(object = '', '{}', object) AS attributes,
       payload_format AS original_payload_format, payload AS original_payload, revision,
       arrival AS arrival_unix_nano, temporality
FROM (SELECT profile_id, resource_id, service_name, host_name, scope_name, kind, sample_type,
             sample_unit, time_unix_nano, duration, period, period_type, period_unit, sample_count,
             total, scale, profile_set AS set_id, payload_format, payload, revision, arrival,
             temporality
      FROM @._described)
ANY LEFT JOIN (SELECT set_id, object FROM @._objects) USING set_id;

-- A row for each event. At the first event of a sample, `sum` is that of all its events.
CREATE VIEW _bare_events AS
SELECT profile_id, resource_id, service_name, host_name, scope_name, kind, sample_type, sample_unit,
       time_unix_nano, scale, names, pairs, outer_thread, outer_executable, stack_id, set_id, flags,
       time_unix_nano + time_offset AS event_time, own_value,
       running[if(ends[number] = 0, toInt64(length(running)), ends[number] - 1)] - running[nth] + own_value
           AS sum,
       trace_ids[link] AS trace, span_ids[link] AS span, temporality
FROM (SELECT *, arrayCumSum(event_value) AS running,
             arrayCumSum(arrayMap(x -> bitAnd(x, 1), event_flags)) AS numbers,
             arraySlice(arrayFilter((i, x) -> bitAnd(x, 1), arrayEnumerate(event_flags), event_flags), 2)
                 AS ends
      FROM @._described)
ARRAY JOIN event_stack AS stack_id, event_set AS set_id, event_link AS link, event_value AS own_value,
           event_offset AS time_offset, event_flags AS flags, numbers AS number,
           arrayEnumerate(event_flags) AS nth;

CREATE VIEW _events AS
SELECT profile_id, resource_id, service_name, host_name, scope_name, kind, sample_type, sample_unit,
       time_unix_nano, stack_id, flags, event_time, own_value, sum, scale, temporality,
       if(own_thread != '', own_thread, outer_thread) AS thread_name,
       multiIf(own_executable != '', own_executable, outer_executable != '', outer_executable,
               thread_name) AS process_name,
       lower(hex(trace)) AS trace_id, lower(hex(span)) AS span_id,
       if(object = '', '{}', object) AS attributes,
       concat('{', arrayStringConcat(arrayFilter((pair, nth) -> nth = 1, arrayConcat(own_pairs, pairs),
                                                 arrayEnumerateUniq(arrayConcat(own_names, names))),
                                     ','), '}') AS labels
FROM (SELECT * FROM @._bare_events ANY LEFT JOIN (SELECT * FROM @._objects) USING set_id);

CREATE VIEW samples AS
SELECT profile_id, resource_id, service_name, host_name, scope_name, kind, sample_type, sample_unit,
       time_unix_nano, stack_id, sum AS value, sum * scale AS value_ns, process_name, thread_name,
       trace_id, span_id, attributes, labels, temporality
FROM @._events WHERE bitAnd(flags, 1) != 0;

CREATE VIEW events AS
SELECT profile_id, resource_id, service_name, host_name, scope_name, kind, sample_type, sample_unit,
       time_unix_nano, stack_id, if(bitAnd(flags, 4) != 0, event_time, NULL) AS event_time_unix_nano,
       own_value AS value, own_value * scale AS value_ns, process_name, thread_name, trace_id, span_id,
       attributes, labels, temporality
FROM @._events;
