# What the folders' CMakeLists.txt files have in common.
find_package(PkgConfig REQUIRED)
find_package(Threads REQUIRED)
find_program(PROTOC_C protoc-c REQUIRED)

# profstore_link(TARGET [FOLDERS folder...] [PACKAGES pkg-config-name...] [LIBRARIES name...])
function(profstore_link target)
    cmake_parse_arguments(arg "" "" "FOLDERS;PACKAGES;LIBRARIES" ${ARGN})
    foreach(package IN LISTS arg_PACKAGES)
        if(NOT TARGET PkgConfig::${package})
            pkg_check_modules(${package} REQUIRED QUIET IMPORTED_TARGET GLOBAL ${package})
        endif()
    endforeach()
    list(TRANSFORM arg_FOLDERS PREPEND profstore_)
    list(TRANSFORM arg_PACKAGES PREPEND PkgConfig::)
    target_link_libraries(${target} PUBLIC ${arg_FOLDERS} ${arg_PACKAGES} ${arg_LIBRARIES})
endfunction()

# profstore_library(NAME ...): the target profstore_NAME, of the C files in and below this folder.
# The other arguments are those of profstore_link.
function(profstore_library name)
    file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.c)
    add_library(profstore_${name} STATIC ${sources})
    profstore_link(profstore_${name} ${ARGN})
endfunction()

# profstore_protobuf(TARGET FILE...): compiles .proto files into the target. The header of
# proto/schema/x.proto is "proto/schema/x.pb-c.h", and imports name files from the top too.
function(profstore_protobuf target)
    foreach(file IN LISTS ARGN)
        cmake_path(ABSOLUTE_PATH file)
        cmake_path(RELATIVE_PATH file BASE_DIRECTORY ${PROJECT_SOURCE_DIR} OUTPUT_VARIABLE name)
        string(REGEX REPLACE "proto$" "pb-c" stem ${PROJECT_BINARY_DIR}/${name})
        add_custom_command(OUTPUT ${stem}.c ${stem}.h DEPENDS ${ARGN}
                           COMMAND ${PROTOC_C} --c_out=${PROJECT_BINARY_DIR} -I . ${name}
                           WORKING_DIRECTORY ${PROJECT_SOURCE_DIR} VERBATIM)
        target_sources(${target} PRIVATE ${stem}.c)
    endforeach()
endfunction()

# profstore_embed(TARGET SYMBOL FILE...): defines `const struct embedded_file SYMBOL[]`
# (base/embedded.h) in the target, with the files in the order given.
function(profstore_embed target symbol)
    set(code "#include \"base/embedded.h\"\n")
    foreach(file IN LISTS ARGN)
        cmake_path(ABSOLUTE_PATH file NORMALIZE)
        string(REPLACE ${PROJECT_BINARY_DIR}/ ${PROJECT_SOURCE_DIR}/ name ${file})
        cmake_path(RELATIVE_PATH name BASE_DIRECTORY ${PROJECT_SOURCE_DIR})
        string(MAKE_C_IDENTIFIER "${symbol}_${name}" label)
        file(SIZE ${file} size)
        file(MD5 ${file} digest) # makes the C file change when the embedded one does
        set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${file})
        string(APPEND code
               "__asm__(\".pushsection .rodata\\n${label}: .incbin \\\"${file}\\\"\\n\"\n"
               "        \".byte 0\\n.popsection # ${digest}\");\n"
               "extern const char ${label}[];\n")
        string(APPEND entries "    {\"${name}\", ${label}, ${size}},\n")
    endforeach()
    string(APPEND code "const struct embedded_file ${symbol}[] = {\n${entries}    {0},\n};\n")
    file(CONFIGURE OUTPUT ${symbol}.c CONTENT "${code}" @ONLY)
    target_sources(${target} PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/${symbol}.c)
endfunction()
