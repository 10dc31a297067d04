"""Opens a web app's page in the system's Chromium, for an example or a comparison.

- `driver/` is the program that runs in the sandbox. Nothing else imports Playwright.
- `visit.py` is what it leaves behind, and `errand.py` gives its command and collects that.
- `judging.py` holds a visit to the new code against one to the old, and `wording.py` tells a model of a visit.
- `album.py` keeps the screenshots.
- `starting.py` finds how the project says that its app starts.
"""
