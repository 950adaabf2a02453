profstore_library(server FOLDERS clickhouse control mcp web PACKAGES gnutls grpc libmicrohttpd libuv yaml-0.1 zlib)
