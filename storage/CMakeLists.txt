profstore_library(storage FOLDERS proto PACKAGES sqlite3)
# The other files add to the tables of schema.sql, so it comes first.
file(GLOB additions CONFIGURE_DEPENDS *.sql)
list(FILTER additions EXCLUDE REGEX "/schema.sql$")
profstore_embed(profstore_storage schema_files schema.sql ${additions})
