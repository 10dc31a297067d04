"""The Agent Client Protocol, for editors such as Zed."""
