stackwatch_unit_test(capture_file_test file_test.c ../report/profiles.c)

stackwatch_fixture(capture_load STANDALONE load.c)
# A sanitized preload library cannot enter a plain program.
stackwatch_script_test(capture_runs runs_test.py)
set_tests_properties(capture_runs PROPERTIES LABELS nosanitize)
