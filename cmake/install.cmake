# Install rules and the Debian package. No installed file names its prefix, so the tree can move.

include(CMakePackageConfigHelpers)

set_target_properties(stackwatch_shared PROPERTIES EXPORT_NAME stackwatch)
set_target_properties(stackwatch_static PROPERTIES EXPORT_NAME static)
install(TARGETS stackwatch_shared stackwatch_static EXPORT stackwatch
  INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(DIRECTORY include/stackwatch TYPE INCLUDE)
install(DIRECTORY docs/ TYPE DOC FILES_MATCHING PATTERN *.md)
install(DIRECTORY examples DESTINATION ${CMAKE_INSTALL_DOCDIR} PATTERN *.sh EXCLUDE)
if(TARGET stackwatch_preload)
  install(TARGETS stackwatch_preload DESTINATION ${CMAKE_INSTALL_LIBDIR})
endif()
if(TARGET stackwatch_command)
  install(TARGETS stackwatch_command)
  install(FILES tools/share/stackwatch.1 DESTINATION ${CMAKE_INSTALL_MANDIR}/man1)
  install(FILES tools/share/stackwatch.bash RENAME stackwatch
    DESTINATION ${CMAKE_INSTALL_DATADIR}/bash-completion/completions)
endif()

set(package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/stackwatch)
install(EXPORT stackwatch NAMESPACE stackwatch:: FILE stackwatch-config.cmake
  DESTINATION ${package_dir})
write_basic_package_version_file(stackwatch-config-version.cmake COMPATIBILITY SameMajorVersion)
install(FILES ${PROJECT_BINARY_DIR}/stackwatch-config-version.cmake DESTINATION ${package_dir})

file(RELATIVE_PATH pc_includedir
  ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig ${CMAKE_INSTALL_FULL_INCLUDEDIR})
list(JOIN STACKWATCH_LIBRARIES " -l" pc_libraries)
configure_file(cmake/stackwatch.pc.in stackwatch.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/stackwatch.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)

if(top_level)
  set(CPACK_GENERATOR DEB)
  set(CPACK_PACKAGE_CONTACT "The stackwatch project")
  set(CPACK_STRIP_FILES ON)
  set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
  set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
  set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS ON) # also makes the package run ldconfig
  set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS_POLICY ">=")
  # These are loaded at run time, so no tool can see them.
  set(loaded "")
  if(SWI_HAVE_LIBUNWIND=1 IN_LIST STACKWATCH_FEATURES)
    list(APPEND loaded libunwind8)
  endif()
  if(TARGET stackwatch_command)
    list(APPEND loaded libdw1 libsqlite3-0 libzstd1 zlib1g)
  endif()
  list(JOIN loaded ", " CPACK_DEBIAN_PACKAGE_DEPENDS)
  include(CPack)
endif()
