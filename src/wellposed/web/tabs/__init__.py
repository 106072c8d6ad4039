"""A file for each tab of the page, with what it holds and what it can do. Each has a script in `static`."""
