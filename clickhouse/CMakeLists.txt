profstore_library(clickhouse FOLDERS query PACKAGES libcurl)
profstore_embed(profstore_clickhouse clickhouse_views views.sql)
