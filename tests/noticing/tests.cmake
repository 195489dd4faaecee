stackwatch_fixture(monitor_loops loops.c STANDALONE)
stackwatch_fixture(monitor_workers workers.c STANDALONE)
stackwatch_fixture(monitor_workers_linked workers.c)
target_compile_definitions(monitor_workers_linked PRIVATE LINKED)

foreach(topic hangs servers)
  stackwatch_script_test(noticing_${topic}_test ${topic}_test.py)
  set_tests_properties(noticing_${topic}_test PROPERTIES LABELS nosanitize)
endforeach()
