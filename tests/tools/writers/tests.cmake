stackwatch_test_program(known_capture known_capture.c)
target_link_libraries(known_capture PRIVATE stackwatch_static)
set_target_properties(known_capture PROPERTIES
  RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/fixtures)

# One test for each reader, so that a missing one is seen as a skip.
foreach(reader Json Trace Pprof Perf Sqlite Merge)
  string(TOLOWER ${reader} name)
  stackwatch_script_test(writers_${name} readers_test.py ${reader})
endforeach()
stackwatch_script_test(writers_page page_test.py)
