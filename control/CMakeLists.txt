profstore_library(control FOLDERS query symbols PACKAGES gnutls grpc)
target_compile_definitions(profstore_control PUBLIC PROFSTORE_VERSION="${PROJECT_VERSION}")
