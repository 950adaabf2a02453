profstore_library(query FOLDERS config storage PACKAGES libpcre2-8)
