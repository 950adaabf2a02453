# The libFuzzer targets: a project of its own, since it needs Clang. Each NAME_fuzz.c is one.
cmake_minimum_required(VERSION 3.25)
project(profstore_fuzz LANGUAGES C)

set(PROFSTORE_SANITIZE fuzzer-no-link,address,undefined CACHE STRING "")
add_compile_options(-fno-sanitize-recover=all)
# GCC's name for it, which makes arenas give each allocation a block that ASan guards.
add_compile_definitions(__SANITIZE_ADDRESS__ _GNU_SOURCE)
add_subdirectory(../../.. product EXCLUDE_FROM_ALL)

set(CMAKE_C_FLAGS_RELEASE "-O1 -g1") # without NDEBUG: assertions are the checks
add_compile_options(-Wall -Wextra -Werror -fsanitize=${PROFSTORE_SANITIZE})
add_link_options(-fsanitize=fuzzer,address,undefined LINKER:--gc-sections)
include_directories(${profstore_SOURCE_DIR} ${profstore_BINARY_DIR})

add_library(fuzz STATIC fuzz.c)
target_link_libraries(fuzz PUBLIC profstore_proto profstore_config)

file(GLOB targets CONFIGURE_DEPENDS *_fuzz.c)
foreach(source IN LISTS targets)
    cmake_path(GET source STEM name)
    add_executable(${name} ${source})
    target_link_libraries(${name} PRIVATE fuzz)
endforeach()

# These take only the parsers of their folders, which halves the time to build.
target_sources(selection_fuzz PRIVATE ../../../query/selection/matchers.c ../../../query/selection/options.c
                                      ../../../query/selection/regex.c)
profstore_link(selection_fuzz PACKAGES libpcre2-8)
foreach(name ingest multipart spelling type_id upload)
    target_sources(pyroscope_fuzz PRIVATE ../../../server/pyroscope/${name}.c)
endforeach()
target_sources(targets_fuzz PRIVATE ../../../server/scrape/file_sd.c ../../../server/scrape/target.c
                                    ../../../control/pprof_program.c)
profstore_link(targets_fuzz FOLDERS net PACKAGES yaml-0.1)
