"""Paints ahead of Textual's frame timer, which after one frame holds the next for up to two periods."""

from textual.widget import Widget


def paint_now(widget: Widget) -> None:
    """For a refreshed widget that the user is waiting on. Textual has no public way to ask for this."""
    if widget.is_attached and widget.is_mounted and widget in (screen := widget.screen)._compositor:
        screen._dirty_widgets.add(widget)
        screen._on_timer_update()
