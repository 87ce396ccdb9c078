pytest_plugins = ["brime_common.testing.fixtures"]
