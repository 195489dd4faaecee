foreach(name capture framemap text)
  stackwatch_unit_test(report_${name}_test ${name}_test.c profiles.c)
endforeach()
