"""Where a scroll bar's thumb is."""


def thumb_rows(start: float, end: float, height: int, *, is_at_end: bool) -> range:
    """Return the rows of the thumb. `start` and `end` are the shares of the content above each edge of the view."""
    size = min(height, max(1, round((end - start) * height)))
    lowest = height - size
    top = lowest if is_at_end else min(lowest, int(start * height))
    return range(top, top + size)
