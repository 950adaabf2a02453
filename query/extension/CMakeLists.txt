# profstore.so, the loadable extension. It must call the SQLite that loaded it, which need not be
# the system's, so the files that call SQLite are compiled again with host_sqlite.h. No SQLite is
# linked, and so the link fails if one of them is missing here.
set(callers dismissals sqlite/database format/entry format/part_row format/sent_values
            format/schema read/batch_reader read/batch_reader_parts
            read/reader read/scan index/postings index/segments index/series_epochs
            index/series_search index/set_columns index/tasks summary/blocks)
list(TRANSFORM callers REPLACE ".+" "${PROJECT_SOURCE_DIR}/storage/\\0.c")
add_library(profstore_extension MODULE extension.c ../output/table_functions.c ${callers})
set_target_properties(profstore_extension PROPERTIES PREFIX "" OUTPUT_NAME profstore)
target_compile_options(profstore_extension PRIVATE -include query/extension/host_sqlite.h)
target_link_options(profstore_extension PRIVATE LINKER:-z,defs)

add_dependencies(profstore_extension profstore_query)
target_link_libraries(profstore_extension PRIVATE $<TARGET_FILE:profstore_query>
                      $<TARGET_FILE:profstore_storage> profstore_proto profstore_config
                      PkgConfig::libpcre2-8)

if(PROFSTORE_SANITIZE) # no stock program could load it
    set_target_properties(profstore_extension PROPERTIES EXCLUDE_FROM_ALL ON)
endif()
