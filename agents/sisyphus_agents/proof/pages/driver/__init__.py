"""The program that starts an app and a browser in the sandbox. It runs in our Python, never in the project's."""
