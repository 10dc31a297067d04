"""Reads source code with tree-sitter. Each language is one module, loaded when a file of it is met."""
