profstore_library(clickhouse FOLDERS net query)
profstore_embed(profstore_clickhouse clickhouse_views tables/views.sql)
