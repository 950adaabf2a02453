profstore_library(proto FOLDERS model config
                  PACKAGES libprotobuf-c libdeflate libisal liblz4 libzstd nettle snappy zlib)
file(GLOB schemas CONFIGURE_DEPENDS schema/*.proto)
profstore_protobuf(profstore_proto ${schemas})
