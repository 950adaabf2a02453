# What `cmake --install` installs, and the Debian package that the target `package` makes of it.
include(GNUInstallDirs)

install(TARGETS profstore)
install(TARGETS profstore_extension LIBRARY DESTINATION lib/profstore)
install(FILES profstore.service DESTINATION lib/systemd/system)
install(FILES ../README.md TYPE DOC)
install(DIRECTORY ../docs TYPE DOC)
install(FILES ../config/profstore.ini ../config/collector.yaml ../config/alerts.yaml
        DESTINATION ${CMAKE_INSTALL_DOCDIR}/examples)

set(manual ${CMAKE_CURRENT_BINARY_DIR}/profstore.1)
install(CODE "set(PROGRAM [[$<TARGET_FILE:profstore>]])
              set(VERSION ${PROJECT_VERSION})
              set(OUTPUT [[${manual}]])")
install(SCRIPT manual.cmake)
install(FILES ${manual}.gz DESTINATION ${CMAKE_INSTALL_MANDIR}/man1)

# Only the package writes to /etc, since dpkg keeps an operator's changes there.
install(FILES ../config/profstore.ini DESTINATION /etc/profstore COMPONENT settings EXCLUDE_FROM_ALL)
set(CPACK_INSTALL_CMAKE_PROJECTS ${PROJECT_BINARY_DIR} profstore ALL /
                                 ${PROJECT_BINARY_DIR} profstore settings /)

set(CPACK_GENERATOR DEB)
set(CPACK_STRIP_FILES ON)
set(CPACK_PACKAGE_CONTACT "profstore developers")
set(CPACK_PACKAGE_DESCRIPTION
    "Receives profiles over OTLP and Pyroscope's API, and keeps every sample in one
SQLite file. They can be queried with SQL, a command line, a web page or Grafana.")
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION database)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_DEPENDS passwd)
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS ca-certificates)
set(CPACK_DEBIAN_PACKAGE_SUGGESTS sqlite3)
set(CPACK_DEBIAN_PACKAGE_CONTROL_STRICT_PERMISSION ON)
file(GLOB CPACK_DEBIAN_PACKAGE_CONTROL_EXTRA debian/*)
include(CPack)
