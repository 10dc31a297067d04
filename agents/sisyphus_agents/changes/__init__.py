"""What the files were, whose each change is, and how to take one back."""
