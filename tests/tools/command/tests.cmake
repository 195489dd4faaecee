stackwatch_fixture(command_inliner STANDALONE inliner.c)
target_compile_options(command_inliner PRIVATE -O2 -g)
target_link_options(command_inliner PRIVATE LINKER:--build-id)

stackwatch_fixture(command_static STANDALONE inliner.c)
target_link_options(command_static PRIVATE -static)

stackwatch_fixture(command_no_perf STANDALONE no_perf.c)

# A sanitized preload library cannot enter a plain program.
stackwatch_script_test(command_run run_test.py)
stackwatch_script_test(command_lines report_test.py Lines)
set_tests_properties(command_run command_lines PROPERTIES LABELS nosanitize)

stackwatch_script_test(command_report report_test.py Usage Inputs Outputs)
stackwatch_script_test(command_events report_test.py Events)
stackwatch_script_test(command_doctor doctor_test.py)
stackwatch_script_test(command_perfdata perfdata_test.py)
