-- The public views of stacks (docs/sql.md). They build on the dictionary's, in views.sql.
--
-- A query spends its time here, once for each frame of each stack. So the recursion takes a whole
-- row of _stacks at a step, and a location with one named line goes through plain joins only. The
-- recursion is a correlated subquery because SQLite pushes no filter into a recursive view, and for
-- the same reason both views must spell it out.
--
-- A `stretch` is the frames from position `low` up to `high`, counted from the root, that one row
-- holds: at most as many as _slots has. `digits` is that row's `middle` in hex.

-- Each frame of a location, the innermost first.
CREATE VIEW _location_frames AS
SELECT place.id, coalesce(entry.key, 0) AS position,
       iif(entry.type = 'array', entry.value ->> 0, place.function_id) AS function_id,
       iif(entry.type = 'array', entry.value ->> 1, place.line) AS line,
       entry.type = 'array' AND entry.key < json_array_length(entry.json) - 1 AS inlined,
       place.nameless
FROM _places place CROSS JOIN json_each(coalesce(place.lines, '0')) entry;

-- `frames` is a JSON array from the leaf to the root, of 'FUNCTION LOCATION:POSITION'. A CAST reads
-- the leading number of a text, which is much cheaper than parsing JSON. The function's id is -1 if
-- there is none, and the position is left out for a location that was sent with one line.
CREATE VIEW _unpacked_stacks AS
SELECT stack.id,
       (WITH RECURSIVE stretch (next, low, high, kept, width, digits, leaf) AS (
            SELECT stack.id, stack.kept + length(stack.middle) / stack.width + 1, 0, 0, 0, '', 0
            WHERE stack.id
            UNION ALL
            SELECT iif(low - 512 > own.kept, own.id, own.base), max(own.kept, low - 512), low,
                   own.kept, 2 * own.width, hex(own.middle), own.leaf
            FROM stretch CROSS JOIN _stacks own ON own.id = next
            WHERE low > 0)
        SELECT '["' || group_concat(
                   iif(location.lines IS NULL AND location.function_id NOT NULL,
                       location.function_id || ' ' || location.id,
                       (SELECT group_concat(coalesce(function_id, -1) || ' ' || id || ':' || position, '","')
                        FROM _location_frames WHERE id = location.id)), '","') || '"]'
        FROM stretch
        CROSS JOIN _slots ON n < high - low
        CROSS JOIN _locations location
                ON location.id = coalesce(CAST(nullif(substr(digits, (high - kept - n - 1) * width + 1, width), '')
                                               AS INTEGER), leaf)) AS frames
FROM _stacks stack;

CREATE VIEW _frame_ids AS
SELECT stack.id AS stack_id, frame.key AS depth,
       CAST(frame.atom AS INTEGER) AS function_id,
       CAST(substr(frame.atom, instr(frame.atom, ' ')) AS INTEGER) AS location_id,
       iif(instr(frame.atom, ':'), CAST(substr(frame.atom, instr(frame.atom, ':') + 1) AS INTEGER), NULL)
           AS position
FROM _unpacked_stacks stack JOIN json_each(stack.frames) frame;

CREATE VIEW frames AS
SELECT stack_id, depth,
       coalesce(name.text, (SELECT nameless FROM _places WHERE id = location_id)) AS function,
       (SELECT nullif(text, '') FROM _strings WHERE id = own.filename_id) AS file,
       iif(position IS NULL, (SELECT line FROM _locations WHERE id = location_id),
           (SELECT line FROM _location_frames WHERE id = location_id AND position = frame.position))
           AS line,
       (SELECT binary FROM _places WHERE id = location_id) AS binary,
       (SELECT address FROM _locations WHERE id = location_id) AS address,
       (SELECT frame_type FROM _places WHERE id = location_id) AS frame_type,
       iif(position IS NULL, 0,
           (SELECT inlined FROM _location_frames WHERE id = location_id AND position = frame.position))
           AS inlined,
       location_id,
       nullif(function_id, -1) AS function_id
FROM _frame_ids frame
LEFT JOIN _functions own ON own.id = function_id
LEFT JOIN _strings name ON name.id = iif(own.name_id, own.name_id, nullif(own.system_name_id, 0));

CREATE VIEW stacks AS
SELECT stack.id AS stack_id,
       iif(leaf_name_id, (SELECT text FROM _strings WHERE id = leaf_name_id),
           (SELECT CASE WHEN function_id IS NULL THEN nameless
                        ELSE coalesce((SELECT name FROM _function_names WHERE id = place.function_id),
                                      nameless) END
            FROM _places place WHERE id = stack.leaf)) AS leaf,
       (WITH RECURSIVE stretch (next, low, names) AS (
            SELECT stack.id, iif(stack.id, stack.kept + length(stack.middle) / stack.width + 1, 0), NULL
            UNION ALL
            SELECT iif(low - 512 > own.kept, own.id, own.base), max(own.kept, low - 512),
                   (SELECT group_concat(coalesce(
                               name.text,
                               (SELECT group_concat(function, ';') FROM (
                                    SELECT coalesce((SELECT name FROM _function_names WHERE id = function_id),
                                                    nameless) AS function
                                    FROM _location_frames WHERE id = location.id ORDER BY position DESC))), ';')
                    FROM _slots
                    CROSS JOIN _locations location
                            ON location.id = coalesce(CAST(nullif(hex(substr(
                                   own.middle, (max(0, low - 512 - own.kept) + n) * own.width + 1, own.width)), '')
                                   AS INTEGER), own.leaf)
                    LEFT JOIN _functions f ON f.id = iif(location.lines IS NULL, location.function_id, NULL)
                    LEFT JOIN _strings name ON name.id = nullif(f.name_id, 0)
                    WHERE n < low - own.kept) || coalesce(';' || names, '')
            FROM stretch CROSS JOIN _stacks own ON own.id = next
            WHERE low > 0)
        SELECT coalesce(names, '') FROM stretch WHERE low = 0) AS folded
FROM _stacks stack;
