# The libraries, the headers, and what find_package and pkg-config read. The result may be moved.
include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

set(backends ${libraries})
list(REMOVE_ITEM backends tensorsort)
install(TARGETS tensorsort EXPORT tensorsort INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(TARGETS ${backends} LIBRARY DESTINATION ${CMAKE_INSTALL_LIBDIR})
install(DIRECTORY include/tensorsort TYPE INCLUDE)
install(FILES LICENSE DESTINATION ${CMAKE_INSTALL_DATAROOTDIR}/doc/tensorsort)

set(package_directory ${CMAKE_INSTALL_LIBDIR}/cmake/tensorsort)
install(EXPORT tensorsort NAMESPACE tensorsort:: FILE tensorsortConfig.cmake DESTINATION ${package_directory})
write_basic_package_version_file(tensorsortConfigVersion.cmake COMPATIBILITY AnyNewerVersion)
install(FILES ${PROJECT_BINARY_DIR}/tensorsortConfigVersion.cmake DESTINATION ${package_directory})

file(RELATIVE_PATH headers_from_package ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig ${CMAKE_INSTALL_FULL_INCLUDEDIR})
configure_file(cmake/tensorsort.pc.in tensorsort.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/tensorsort.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
