# Each folder below, at any depth, declares its own tests in a tests.cmake, with these functions.
# Sources are relative to that file. Exit status 77 is a skip. Two labels have a meaning:
#   nosanitize  left out of sanitizer builds
#   tsan        also run under ThreadSanitizer

set(STACKWATCH_TEST_PYTHON /usr/bin/python3 CACHE FILEPATH "Runs the test scripts: 3.11 or later")

include(CheckSymbolExists)
set(CMAKE_REQUIRED_DEFINITIONS -D_GNU_SOURCE)
check_symbol_exists(epoll_pwait2 sys/epoll.h STACKWATCH_LIBC_HAS_EPOLL_PWAIT2)
if(NOT STACKWATCH_LIBC_HAS_EPOLL_PWAIT2)
  add_compile_options("SHELL:-include ${CMAKE_CURRENT_SOURCE_DIR}/older_libc.h")
endif()

function(stackwatch_test_program name)
  set(sources "")
  foreach(source ${ARGN})
    get_filename_component(source ${source} ABSOLUTE BASE_DIR ${CMAKE_CURRENT_LIST_DIR})
    list(APPEND sources ${source})
  endforeach()
  add_executable(${name} ${sources})
  target_compile_options(${name} PRIVATE -Wall -Wextra -Wconversion)
  target_compile_definitions(${name} PRIVATE SOURCE_DIR="${PROJECT_SOURCE_DIR}"
    BINARY_DIR="${PROJECT_BINARY_DIR}")
endfunction()

# A cmocka program that may call the library's internals.
function(stackwatch_unit_test name)
  stackwatch_test_program(${name} ${ARGN})
  target_link_libraries(${name} PRIVATE stackwatch_static cmocka)
  add_test(NAME ${name} COMMAND ${name})
endfunction()

# A GoogleTest program over the public API.
function(stackwatch_gtest name)
  stackwatch_test_program(${name} ${ARGN})
  target_link_libraries(${name} PRIVATE stackwatch_shared gtest_main gtest ${STACKWATCH_LIBC_PARTS})
  add_test(NAME ${name} COMMAND ${name})
endfunction()

# Builds any target as if no sanitizer were asked for. It then cannot link our libraries.
function(stackwatch_no_sanitizer target)
  foreach(property COMPILE_OPTIONS LINK_OPTIONS)
    get_property(options TARGET ${target} PROPERTY ${property})
    list(FILTER options EXCLUDE REGEX "^-f(no-)?sanitize")
    set_property(TARGET ${target} PROPERTY ${property} ${options})
  endforeach()
endfunction()

# A helper program, BUILD/fixtures/<name>, linked to the shared library. Tests look for its
# functions in stacks, so link-time optimization may not merge them.
#   NO_SANITIZE  its own code is not instrumented
#   STANDALONE   it links neither our library nor a sanitizer
function(stackwatch_fixture name)
  cmake_parse_arguments(fixture "NO_SANITIZE;STANDALONE" "" "" ${ARGN})
  stackwatch_test_program(${name} ${fixture_UNPARSED_ARGUMENTS})
  set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/fixtures)
  target_link_libraries(${name} PRIVATE ${STACKWATCH_LIBC_PARTS})
  target_compile_options(${name} PRIVATE -fno-lto)
  if(fixture_STANDALONE)
    stackwatch_no_sanitizer(${name})
  else()
    target_link_libraries(${name} PRIVATE stackwatch_shared)
  endif()
  if(fixture_NO_SANITIZE)
    target_compile_options(${name} PRIVATE -fno-sanitize=all)
  endif()
endfunction()

# A Python script, with any further arguments. It can import harness.py.
function(stackwatch_script_test name script)
  get_filename_component(script ${script} ABSOLUTE BASE_DIR ${CMAKE_CURRENT_LIST_DIR})
  add_test(NAME ${name} COMMAND ${STACKWATCH_TEST_PYTHON} -B ${script} ${ARGN})
endfunction()

file(GLOB_RECURSE test_lists CONFIGURE_DEPENDS tests.cmake)
foreach(test_list ${test_lists})
  include(${test_list})
endforeach()

# What every test gets, however it was declared.
set(environment SOURCE_DIR=${PROJECT_SOURCE_DIR} BINARY_DIR=${PROJECT_BINARY_DIR}
  STACKWATCH=${STACKWATCH_BINDIR}/stackwatch PYTHONPATH=${CMAKE_CURRENT_SOURCE_DIR})
if(STACKWATCH_SANITIZE)
  list(APPEND environment SANITIZED=1)
endif()
add_custom_target(tsan_tests) # builds no more than the tests labelled tsan need
get_property(tests DIRECTORY PROPERTY TESTS)
get_property(programs DIRECTORY PROPERTY BUILDSYSTEM_TARGETS)
list(REMOVE_ITEM programs tsan_tests ${tests})
foreach(test ${tests})
  get_property(labels TEST ${test} PROPERTY LABELS)
  get_property(has_timeout TEST ${test} PROPERTY TIMEOUT SET)
  set_property(TEST ${test} APPEND PROPERTY ENVIRONMENT ${environment})
  set_property(TEST ${test} PROPERTY SKIP_RETURN_CODE 77)
  if(NOT has_timeout)
    set_property(TEST ${test} PROPERTY TIMEOUT 300)
  endif()
  if(STACKWATCH_SANITIZE AND nosanitize IN_LIST labels)
    set_property(TEST ${test} PROPERTY DISABLED ON)
  endif()
  if(tsan IN_LIST labels AND TARGET ${test})
    add_dependencies(tsan_tests ${test})
  elseif(tsan IN_LIST labels)
    add_dependencies(tsan_tests stackwatch_command ${programs})
  endif()
endforeach()
