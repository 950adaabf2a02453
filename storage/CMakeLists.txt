profstore_library(storage FOLDERS proto PACKAGES sqlite3)
profstore_embed(profstore_storage schema_files
                format/schema.sql format/shipping.sql format/symbols.sql format/meaning.sql
                format/views.sql
                format/stack_views.sql)
