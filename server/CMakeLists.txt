profstore_library(server FOLDERS clickhouse control web PACKAGES gnutls grpc libmicrohttpd libuv yaml-0.1 zlib)
