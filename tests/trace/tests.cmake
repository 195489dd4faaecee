stackwatch_unit_test(trace_pairing pairing_test.c)
stackwatch_unit_test(trace_parsing parsing_test.c)
stackwatch_unit_test(trace_recent recent_test.c)
stackwatch_gtest(trace_api api_test.cpp stacks_test.cpp)
stackwatch_gtest(trace_threads threads_test.cpp)
target_compile_options(trace_api PRIVATE -g -fomit-frame-pointer)
set_tests_properties(trace_recent trace_threads PROPERTIES LABELS tsan)

file(WRITE ${CMAKE_CURRENT_BINARY_DIR}/no_libdw/libdw.so.1 "")
add_test(NAME trace_without_libdw COMMAND ${CMAKE_COMMAND} -E env
  LD_LIBRARY_PATH=${CMAKE_CURRENT_BINARY_DIR}/no_libdw ${CMAKE_CROSSCOMPILING_EMULATOR}
  $<TARGET_FILE:trace_api> --gtest_filter=*MissingLibdw*)

stackwatch_fixture(trace_workload workload.c STANDALONE)
stackwatch_fixture(trace_host host.c)
add_dependencies(trace_api trace_workload)

if(TARGET stackwatch_command)
  stackwatch_unit_test(trace_sums sums_test.c)
  target_link_libraries(trace_sums PRIVATE stackwatch_tools)
  stackwatch_script_test(trace_command command_test.py Traced)
  stackwatch_script_test(trace_unprivileged command_test.py Unprivileged)
endif()
