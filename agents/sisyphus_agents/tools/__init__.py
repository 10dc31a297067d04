"""What an agent can call: a module per tool."""
