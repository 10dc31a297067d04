"""Draws lines of toned text straight to the screen, so that no outside text is ever parsed as markup."""
