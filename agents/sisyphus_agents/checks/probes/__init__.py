"""Scripts that run inside a project's own test runner, and write down what it reports. We never import them."""
