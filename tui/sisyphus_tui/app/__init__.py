"""The Textual app.

Events flow one way. `Connection` folds them into a `View`, which names the parts that changed; `Frames` gathers
those; and `Cockpit`, the main screen, repaints them. Every part reads the view and sends commands through the `Desk`.
"""
