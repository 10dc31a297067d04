"""A session's process: it holds the engine, and serves viewers over a socket."""
