"""What the files and folders of a project are, judged by their names and marks. Nothing here runs a program."""
