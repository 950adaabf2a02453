# The files that the server hands out: the page, and what it and the API's users read.
find_program(ESBUILD esbuild REQUIRED)

# Asking for forty files takes a browser longer than running them, so it gets one script and one
# style sheet. They are made here and not in the build, since profstore_embed reads its files now.
file(GLOB_RECURSE modules CONFIGURE_DEPENDS *.js)
file(GLOB styles CONFIGURE_DEPENDS styles/*.css)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${modules} ${styles})
set(page ${CMAKE_CURRENT_BINARY_DIR}/page)
execute_process(COMMAND ${ESBUILD} main.js --bundle --format=esm --minify --sourcemap
                        --log-level=warning --log-override:tsconfig.json=silent
                        --outfile=${page}.js
                WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR} COMMAND_ERROR_IS_FATAL ANY)
execute_process(COMMAND ${CMAKE_COMMAND} -E cat ${styles} OUTPUT_FILE ${page}.css
                COMMAND_ERROR_IS_FATAL ANY)

add_library(profstore_web STATIC)
profstore_embed(profstore_web web_files index.html logo.svg ${page}.css ${page}.js ${page}.js.map
                ../docs/cookbook.md ../docs/get-profiles-in.md ../docs/openapi.yaml)
