stackwatch_script_test(project_checks checks_test.py)
stackwatch_script_test(project_library library_test.py $<TARGET_FILE:stackwatch_shared>)
stackwatch_script_test(project_dependencies dependencies_test.py)
set_tests_properties(project_checks project_library project_dependencies
  PROPERTIES LABELS nosanitize)

foreach(way pkg_config find_package fetch_content gn static musl deb)
  stackwatch_script_test(way_in_${way} ways_in_test.py WaysIn.test_${way})
  set_tests_properties(way_in_${way} PROPERTIES LABELS nosanitize)
endforeach()

stackwatch_script_test(project_released released_test.py)
set_tests_properties(project_released PROPERTIES LABELS nosanitize)
