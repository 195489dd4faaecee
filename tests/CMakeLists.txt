# Each folder below, at any depth, declares its own tests in a tests.cmake.

# A cmocka program that may call the library's internals. Exit status 77 is a skip.
function(stackwatch_unit_test name)
  list(TRANSFORM ARGN PREPEND ${CMAKE_CURRENT_LIST_DIR}/ OUTPUT_VARIABLE sources)
  add_executable(${name} ${sources})
  target_link_libraries(${name} PRIVATE stackwatch_static cmocka)
  target_compile_definitions(${name} PRIVATE SOURCE_DIR="${PROJECT_SOURCE_DIR}"
    BINARY_DIR="${PROJECT_BINARY_DIR}")
  add_test(NAME ${name} COMMAND ${name})
  set_tests_properties(${name} PROPERTIES SKIP_RETURN_CODE 77 TIMEOUT 300)
endfunction()

file(GLOB_RECURSE test_lists CONFIGURE_DEPENDS tests.cmake)
foreach(test_list ${test_lists})
  include(${test_list})
endforeach()
