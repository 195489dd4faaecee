stackwatch_fixture(deploy_server server.c STANDALONE)
stackwatch_script_test(deploy deploy_test.py)
set_tests_properties(deploy PROPERTIES LABELS nosanitize)
