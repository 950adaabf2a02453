-- The public views of stacks (docs/sql.md). They build on the dictionary's, in views.sql.

-- `frames` is a JSON array from the leaf to the root, of [location id, function id, line, inlined].
-- It is a correlated subquery because SQLite pushes no filter into a recursive view.
CREATE VIEW _unpacked_stacks AS
SELECT stack.id, stack.leaf,
       (WITH RECURSIVE walk (location_id, position, owner) AS (
            -- `owner` is the row that holds the next frame, the one before `position`.
            SELECT stack.leaf, stack.kept + length(stack.middle) / stack.width,
                   iif(length(stack.middle), stack.id, stack.base)
            UNION ALL
            SELECT iif((position - 1 - kept) * width = length(middle), leaf,
                       CAST(hex(substr(middle, (position - 1 - kept) * width + 1, width)) AS INTEGER)),
                   position - 1,
                   iif(position - 1 > kept, id, base)
            FROM walk CROSS JOIN _stacks ON id = owner
            WHERE position > 0)
        SELECT json_group_array(
                   iif(entry.type = 'array',
                       json_array(place.id, entry.value ->> 0, entry.value ->> 1,
                                  entry.key < json_array_length(entry.json) - 1),
                       json_array(place.id, place.function_id, place.line, 0)))
        FROM walk
        CROSS JOIN _places place ON place.id = walk.location_id
        CROSS JOIN json_each(coalesce(place.lines, '0')) entry) AS frames
FROM _stacks stack;

CREATE VIEW frames AS
SELECT stack.id AS stack_id,
       frame.key AS depth,
       coalesce((SELECT name FROM _function_names WHERE id = frame.value ->> 1),
                (SELECT nameless FROM _places WHERE id = frame.value ->> 0)) AS function,
       (SELECT nullif(file, '') FROM functions WHERE function_id = frame.value ->> 1) AS file,
       frame.value ->> 2 AS line,
       (SELECT binary FROM _places WHERE id = frame.value ->> 0) AS binary,
       (SELECT address FROM _locations WHERE id = frame.value ->> 0) AS address,
       (SELECT frame_type FROM _places WHERE id = frame.value ->> 0) AS frame_type,
       frame.value ->> 3 AS inlined,
       frame.value ->> 0 AS location_id,
       frame.value ->> 1 AS function_id
FROM _unpacked_stacks stack JOIN json_each(stack.frames) frame;

CREATE VIEW stacks AS
SELECT stack.id AS stack_id,
       iif(leaf_name_id, (SELECT text FROM _strings WHERE id = leaf_name_id),
           (SELECT CASE WHEN function_id IS NULL THEN nameless
                        ELSE coalesce((SELECT name FROM _function_names WHERE id = place.function_id),
                                      nameless) END
            FROM _places place WHERE id = stack.leaf)) AS leaf,
       (SELECT coalesce(group_concat(function, ';'), '')
        FROM (SELECT function FROM frames WHERE stack_id = stack.id ORDER BY depth DESC)) AS folded
FROM _stacks stack;
