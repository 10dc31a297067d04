"""What opens above the cockpit: pickers, forms and full-size views."""
