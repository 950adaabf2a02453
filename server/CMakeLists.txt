profstore_library(server FOLDERS base config proto
                  PACKAGES gnutls grpc libmicrohttpd libuv libzstd zlib)
foreach(folder storage symbols query web)
    target_link_libraries(profstore_server PUBLIC $<TARGET_NAME_IF_EXISTS:profstore_${folder}>)
endforeach()
