stackwatch_script_test(docs docs_test.py)
set_tests_properties(docs PROPERTIES LABELS nosanitize)
