profstore_library(storage FOLDERS proto PACKAGES sqlite3)

# format/definitions.h says when each list is run.
set(format_1 format/schema.sql format/shipping.sql format/symbols.sql)
file(GLOB views RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} CONFIGURE_DEPENDS format/*views.sql)
file(GLOB format_2 RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} CONFIGURE_DEPENDS format/*.sql)
list(REMOVE_ITEM format_2 ${format_1} ${views} format/statistics.sql)
profstore_embed(profstore_storage format_1_files ${format_1})
profstore_embed(profstore_storage format_2_files ${format_2})
profstore_embed(profstore_storage view_files ${views})
profstore_embed(profstore_storage statistics_files format/statistics.sql)
