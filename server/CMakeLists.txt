profstore_library(server FOLDERS base config proto
                  PACKAGES gnutls grpc libmicrohttpd libuv zlib)
target_compile_definitions(profstore_server PUBLIC PROFSTORE_VERSION="${PROJECT_VERSION}")
foreach(folder storage symbols query web)
    target_link_libraries(profstore_server PUBLIC $<TARGET_NAME_IF_EXISTS:profstore_${folder}>)
endforeach()
