profstore_library(control FOLDERS net query symbols PACKAGES gnutls grpc)
