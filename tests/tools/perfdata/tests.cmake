if(NOT TARGET stackwatch_tools)
  return()
endif()

stackwatch_test_program(perfdata_print_profile print_profile.c)
target_link_libraries(perfdata_print_profile PRIVATE stackwatch_tools)
set_target_properties(perfdata_print_profile PROPERTIES
  RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/fixtures)

# Not position-independent, so that its addresses are not its file offsets.
stackwatch_fixture(perfdata_workload STANDALONE workload.c)
target_compile_options(perfdata_workload PRIVATE -O2 -fomit-frame-pointer)
target_link_options(perfdata_workload PRIVATE -no-pie)
stackwatch_fixture(perfdata_workload_fp STANDALONE workload.c)
target_compile_options(perfdata_workload_fp PRIVATE -O2 -fno-omit-frame-pointer)

stackwatch_script_test(perfdata_made_files made_files_test.py)
stackwatch_script_test(perfdata_public_files public_files_test.py)
stackwatch_script_test(perfdata_against_perf against_perf_test.py)
