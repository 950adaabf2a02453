# Each NAME_test.c is a cmocka program, which may call any library of the product.
file(GLOB tests CONFIGURE_DEPENDS *_test.c)
foreach(source IN LISTS tests)
    cmake_path(GET source STEM name)
    add_executable(${name} ${source})
    set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
    profstore_link(${name} FOLDERS server PACKAGES cmocka)
    add_test(NAME ${name} COMMAND ${name})
endforeach()
