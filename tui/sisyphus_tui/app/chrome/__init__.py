"""What frames the work: header, tabs, key bar and the empty chat."""
