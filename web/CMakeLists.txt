# The files that the server hands out: the page, and what it and the API's users read.
file(GLOB_RECURSE page CONFIGURE_DEPENDS *.css *.html *.js *.svg)
add_library(profstore_web STATIC)
profstore_embed(profstore_web web_files ${page} ../docs/cookbook.md
                ../docs/get-profiles-in.md ../docs/openapi.yaml)
