profstore_library(net FOLDERS base PACKAGES libcurl)
target_compile_definitions(profstore_net PUBLIC PROFSTORE_VERSION="${PROJECT_VERSION}")
