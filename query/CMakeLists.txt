profstore_library(query FOLDERS config storage PACKAGES libpcre2-8)
set_source_files_properties(extension/extension.c PROPERTIES HEADER_FILE_ONLY ON)
add_subdirectory(extension)
