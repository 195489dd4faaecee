foreach(name capture framemap text)
  stackwatch_unit_test(report_${name}_test ${name}_test.c profiles.c)
endforeach()
stackwatch_unit_test(report_short_name_test short_name_test.c)
