foreach(topic text memory mailbox reserve ranges)
  stackwatch_unit_test(base_${topic} ${topic}_test.c)
endforeach()
set_tests_properties(base_mailbox PROPERTIES LABELS tsan)
