stackwatch_unit_test(fuzz_unwind_limits unwind_limits_test.c)

if(NOT TARGET stackwatch_tools)
  return()
endif()

# heap.c defines all that base/map.c does, so the linker leaves that one in the archive.
stackwatch_test_program(fuzz_replay replay.c)
add_library(fuzz_targets OBJECT)
foreach(source fuzz libfuzzer heap writers profiles reasons records text elf unwind python)
  target_sources(fuzz_targets PRIVATE ${CMAKE_CURRENT_LIST_DIR}/${source}.c)
endforeach()
target_compile_options(fuzz_targets PRIVATE ${STACKWATCH_WARNINGS})
target_link_libraries(fuzz_targets PUBLIC stackwatch_tools)
target_link_libraries(fuzz_replay PRIVATE fuzz_targets)

stackwatch_test_program(fuzz_examples examples.c ../report/profiles.c)
target_link_libraries(fuzz_examples PRIVATE stackwatch_static cmocka)

# libfuzzer.c is compiled in every build, and linked only in that of tests/fuzz/run.
if(STACKWATCH_SANITIZE MATCHES fuzzer)
  add_executable(fuzzer $<TARGET_OBJECTS:fuzz_targets>)
  target_link_libraries(fuzzer PRIVATE stackwatch_tools -fsanitize=fuzzer)
endif()

set_target_properties(fuzz_replay fuzz_examples PROPERTIES
  RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/fixtures)
stackwatch_script_test(fuzz_replays replay_test.py)
stackwatch_script_test(fuzz_limits limits_test.py)
set_tests_properties(fuzz_limits PROPERTIES LABELS nosanitize)
add_dependencies(fuzz_examples symbolize_fixtures) # seeds.py reads them
