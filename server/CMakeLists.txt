profstore_library(server FOLDERS clickhouse control web PACKAGES gnutls grpc libmicrohttpd libuv zlib)
