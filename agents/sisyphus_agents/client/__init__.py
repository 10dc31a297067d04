"""How a front end reaches a session, whichever process it runs in."""
