-- The public view of history (docs/sql.md). Blocks that have children only repeat those.
CREATE VIEW history AS
SELECT series.resource_id, resource.service_name, resource.host_name,
       iif(summary.flags & 2 OR series.yields, 'other', series.kind) AS kind,
       (SELECT text FROM _strings WHERE id = series.sample_type_id) AS sample_type,
       (SELECT text FROM _strings WHERE id = series.sample_unit_id) AS sample_unit,
       series.temporality,
       (cell.value ->> 1) * 1000000000 AS time_unix_nano,
       (cell.value ->> 2) * 1000000000 AS duration_nano,
       cell.value ->> 3 AS profile_count,
       cell.value ->> 4 AS event_count,
       (cell.value ->> 5) * iif(summary.flags & 1, -1, 1) AS total,
       (cell.value ->> 5) * iif(summary.flags & 1, -1, 1)
           * iif(summary.flags & 2 OR series.yields, NULL, series.nanoseconds) AS total_ns,
       (SELECT object FROM _objects WHERE id = series.set_id) AS attributes
FROM _summary_blocks block
CROSS JOIN _summaries summary ON summary.block = block.id
CROSS JOIN json_each(summary.totals) cell
CROSS JOIN _judged_series series ON series.id = cell.value ->> 0
CROSS JOIN _resources resource ON resource.id = series.resource_id
WHERE block.history AND block.has_children = 0 AND block.parent >= 0;
