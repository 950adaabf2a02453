profstore_library(server FOLDERS clickhouse symbols web
                  PACKAGES gnutls grpc libmicrohttpd libuv zlib)
target_compile_definitions(profstore_server PUBLIC PROFSTORE_VERSION="${PROJECT_VERSION}")
