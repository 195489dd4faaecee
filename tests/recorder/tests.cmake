foreach(fixture waits churn locks scenes)
  stackwatch_fixture(recorder_${fixture} fixtures/${fixture}.c)
endforeach()
foreach(fixture confine crowd shares)
  stackwatch_fixture(recorder_${fixture} fixtures/${fixture}.c STANDALONE)
endforeach()

# They preload the library into plain programs, or depend on libc's own allocator.
foreach(topic totals limits shares stacks programs)
  stackwatch_script_test(recorder_${topic} ${topic}_test.py)
  set_tests_properties(recorder_${topic} PROPERTIES LABELS nosanitize)
endforeach()
