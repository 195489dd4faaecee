stackwatch_gtest(embedding_scopes_test scopes_test.cc)
set_tests_properties(embedding_scopes_test PROPERTIES LABELS tsan)

# A recipe whose library is missing is not built, and its test says that it is skipped.
find_package(PkgConfig)
function(recipe source package)
  get_filename_component(name ${source} NAME_WE)
  if(PKG_CONFIG_FOUND AND NOT CMAKE_CROSSCOMPILING AND NOT STACKWATCH_SANITIZE)
    pkg_check_modules(recipe_${name} QUIET IMPORTED_TARGET ${package})
  endif()
  if(recipe_${name}_FOUND)
    stackwatch_fixture(recipe_${name} ${PROJECT_SOURCE_DIR}/examples/recipes/${source})
    target_link_libraries(recipe_${name} PRIVATE PkgConfig::recipe_${name})
    target_compile_options(recipe_${name} PRIVATE -fPIC) # as Qt demands
  endif()
endfunction()
recipe(glib.c glib-2.0)
recipe(libuv.c libuv)
recipe(qt.cc Qt5Core)
recipe(crash_reporter.cc absl_failure_signal_handler)

stackwatch_script_test(embedding_recipes_test recipes_test.py)
set_tests_properties(embedding_recipes_test PROPERTIES LABELS nosanitize)
