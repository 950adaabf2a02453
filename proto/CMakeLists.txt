profstore_library(proto FOLDERS base PACKAGES libprotobuf-c)
file(GLOB schemas CONFIGURE_DEPENDS schema/*.proto)
profstore_protobuf(profstore_proto ${schemas})
