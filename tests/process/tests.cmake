foreach(topic stops proc handle)
  stackwatch_unit_test(process_${topic} ${topic}_test.c)
endforeach()
