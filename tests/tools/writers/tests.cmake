stackwatch_test_program(known_capture known_capture.c)
target_link_libraries(known_capture PRIVATE stackwatch_static)
stackwatch_test_program(known_faults known_faults.c ../../fault/records.c ../../report/profiles.c)
target_link_libraries(known_faults PRIVATE stackwatch_static cmocka)
set_target_properties(known_capture known_faults PROPERTIES
  RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/fixtures)

# One test for each reader, so that a missing one is seen as a skip.
foreach(reader Json Trace Pprof Perf Sqlite Merge)
  string(TOLOWER ${reader} name)
  stackwatch_script_test(writers_${name} readers_test.py ${reader})
endforeach()
stackwatch_script_test(writers_page page_test.py)
stackwatch_script_test(writers_page_faults page_faults_test.py)
