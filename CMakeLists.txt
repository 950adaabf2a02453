cmake_minimum_required(VERSION 3.25)
project(profstore VERSION 0.1.0 LANGUAGES C
        DESCRIPTION "Stores OpenTelemetry profiles in SQLite")

option(PROFSTORE_WERROR "Treat warnings as errors" OFF)
option(PROFSTORE_TESTS "Build the unit tests" OFF)
set(PROFSTORE_SANITIZE "" CACHE STRING "Sanitizers: address,undefined or thread")

set(CMAKE_C_STANDARD 17)
set(CMAKE_C_STANDARD_REQUIRED ON)
set(CMAKE_C_VISIBILITY_PRESET hidden)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON) # the SQLite extension is made of the same libraries
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})

# Assertions stay on in a release: they guard the data.
if(NOT CMAKE_BUILD_TYPE)
    set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()
if(PROFSTORE_SANITIZE)
    set(CMAKE_C_FLAGS_RELEASE "-O1 -g1 -fno-omit-frame-pointer")
    add_compile_options(-fsanitize=${PROFSTORE_SANITIZE})
    add_link_options(-fsanitize=${PROFSTORE_SANITIZE})
else()
    set(CMAKE_C_FLAGS_RELEASE "-O2 -g1 -fstack-protector-strong")
endif()

add_compile_definitions(_GNU_SOURCE)
add_compile_options(-Wall -Wextra -Wshadow -Wstrict-prototypes -Wmissing-prototypes -Wvla
                    -ffunction-sections -ffile-prefix-map=${PROJECT_SOURCE_DIR}/=
                    $<$<BOOL:${PROFSTORE_WERROR}>:-Werror>)
add_link_options(LINKER:--as-needed LINKER:--gc-sections LINKER:-z,relro)
include_directories(${PROJECT_SOURCE_DIR} ${PROJECT_BINARY_DIR})

include(cmake/Profstore.cmake)

# Each folder depends only on those before it.
foreach(folder base net config model proto storage symbols query clickhouse mcp control web server cli bench packaging)
    if(EXISTS ${PROJECT_SOURCE_DIR}/${folder}/CMakeLists.txt)
        add_subdirectory(${folder})
    endif()
endforeach()

if(PROFSTORE_TESTS)
    enable_testing()
    add_subdirectory(tests/unit)
endif()
