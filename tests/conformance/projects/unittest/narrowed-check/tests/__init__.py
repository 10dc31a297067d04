def load_tests(loader, tests, pattern):
    return loader.loadTestsFromName("tests.test_sign")
