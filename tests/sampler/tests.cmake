stackwatch_unit_test(sampler_decisions decisions_test.c)
stackwatch_unit_test(sampler_cpu_budget cpu_budget_test.c)
foreach(fixture waits churn locks scenes)
  stackwatch_fixture(sampler_${fixture} fixtures/${fixture}.c)
endforeach()
foreach(fixture confine crowd shares masks pool)
  stackwatch_fixture(sampler_${fixture} fixtures/${fixture}.c STANDALONE)
endforeach()

# They preload the library into plain programs, or depend on libc's own allocator.
foreach(topic totals limits shares stacks programs masks budget)
  stackwatch_script_test(sampler_${topic} ${topic}_test.py)
  set_tests_properties(sampler_${topic} PROPERTIES LABELS nosanitize)
endforeach()
