# The workload generator and load client. It shares no codec with the server that it measures.
file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.c)
add_executable(profstore-bench ${sources})
profstore_link(profstore-bench FOLDERS base PACKAGES libcurl libdeflate liblz4 libzstd
               LIBRARIES grpc gpr snappy)
