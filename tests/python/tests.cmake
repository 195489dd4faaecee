stackwatch_unit_test(python_frames_test frames_test.c ../fault/records.c ../report/profiles.c)

stackwatch_fixture(python_host host.c STANDALONE)
add_library(python_extension MODULE ${CMAKE_CURRENT_LIST_DIR}/extension.c)
stackwatch_no_sanitizer(python_extension)
set_target_properties(python_extension PROPERTIES
  LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/fixtures)
add_dependencies(python_host python_extension)

stackwatch_script_test(python_test python_test.py)
set_tests_properties(python_test PROPERTIES LABELS nosanitize)
