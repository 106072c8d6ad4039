"""A file for each command, holding its arguments, its call and its text. See cli/parser.py."""
