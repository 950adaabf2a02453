-- The public views of stacks (docs/sql.md). They build on the dictionary's, in views.sql.
--
-- A query spends its time here, once for each frame of each stack. So the recursion takes a whole
-- row of _stacks at a step, and a frame goes through plain joins, which keep their cursors open. The
-- recursion is a correlated subquery because SQLite pushes no filter into a recursive view, and for
-- the same reason both views must spell it out.
--
-- A `stretch` is the `size` frames from position `low` on, counted from the root, that one row
-- holds: at most as many as _slots has. `digits` is that row's `middle` in hex, as a blob because
-- substr counts through a text. Slot 0 is at `start` in it, and `leaf_slot` is the row's leaf.

-- Each frame of a location, the innermost first.
CREATE VIEW _location_frames AS
SELECT place.id, coalesce(entry.key, 0) AS position,
       iif(entry.type = 'array', entry.value ->> 0, place.function_id) AS function_id,
       iif(entry.type = 'array', entry.value ->> 1, place.line) AS line,
       entry.type = 'array' AND entry.key < json_array_length(entry.json) - 1 AS inlined,
       place.nameless
FROM _places place CROSS JOIN json_each(coalesce(place.lines, '0')) entry;

-- `frames` is a JSON object from the leaf to the root, of "LOCATION:POSITION": FUNCTION. The position
-- is left out for a location with one line or none. A CAST reads the leading number of a text.
CREATE VIEW _unpacked_stacks AS
SELECT stack.id,
       (WITH RECURSIVE stretch (next, low, size, start, width, digits, leaf_slot, leaf) AS (
            SELECT stack.id, stack.kept + length(stack.middle) / stack.width + 1, 0, 0, 0, '', 0, 0
            WHERE stack.id
            UNION ALL
            SELECT iif(low - 512 > own.kept, own.id, own.base), max(own.kept, low - 512),
                   min(low - own.kept, 512), (low - own.kept - 1) * 2 * own.width + 1, 2 * own.width,
                   CAST(hex(own.middle) AS BLOB), low - own.kept - 1 - length(own.middle) / own.width,
                   own.leaf
            FROM stretch CROSS JOIN _stacks own ON own.id = next
            WHERE low > 0)
        SELECT json_group_object(
                   iif(entry.key IS NULL, location.id, location.id || ':' || entry.key),
                   coalesce(entry.value ->> 0, location.function_id, later.function_id))
        FROM stretch
        CROSS JOIN _slots ON n < size
        CROSS JOIN _locations location
                ON location.id = iif(n = leaf_slot, leaf, CAST(substr(digits, start - n * width, width) AS INTEGER))
        LEFT JOIN _location_symbols later ON later.id = iif(location.function_id IS NULL, location.id, NULL)
        LEFT JOIN json_each(coalesce(location.lines, later.lines)) entry) AS frames
FROM _stacks stack;

CREATE VIEW _frame_ids AS
SELECT stack.id AS stack_id, frame.rowid AS depth, frame.atom AS function_id,
       CAST(frame.key AS INTEGER) AS location_id,
       iif(instr(frame.key, ':'), CAST(substr(frame.key, instr(frame.key, ':') + 1) AS INTEGER), NULL)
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
       function_id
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
       (WITH RECURSIVE stretch (next, low, size, start, width, digits, leaf_slot, leaf) AS (
            SELECT stack.id, stack.kept + length(stack.middle) / stack.width + 1, 0, 0, 0, '', 0, 0
            WHERE stack.id
            UNION ALL
            SELECT iif(low - 512 > own.kept, own.id, own.base), max(own.kept, low - 512),
                   min(low - own.kept, 512), max(low - 512 - own.kept, 0) * 2 * own.width + 1, 2 * own.width,
                   CAST(hex(own.middle) AS BLOB), length(own.middle) / own.width - max(low - 512 - own.kept, 0),
                   own.leaf
            FROM stretch CROSS JOIN _stacks own ON own.id = next
            WHERE low > 0)
        SELECT coalesce(group_concat(coalesce(
                   name.text,
                   (SELECT group_concat(function, ';') FROM (
                        SELECT coalesce((SELECT name FROM _function_names WHERE id = function_id),
                                        nameless) AS function
                        FROM _location_frames WHERE id = location.id ORDER BY position DESC))), ';'), '')
        FROM (SELECT * FROM stretch WHERE size > 0 ORDER BY low LIMIT -1)
        CROSS JOIN _slots ON n < size
        CROSS JOIN _locations location
                ON location.id = iif(n = leaf_slot, leaf, CAST(substr(digits, start + n * width, width) AS INTEGER))
        LEFT JOIN _functions f ON f.id = iif(location.lines IS NULL, location.function_id, NULL)
        LEFT JOIN _strings name ON name.id = nullif(f.name_id, 0)) AS folded
FROM _stacks stack;
