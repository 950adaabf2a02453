file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.c)
add_executable(profstore ${sources})
profstore_link(profstore FOLDERS server)
