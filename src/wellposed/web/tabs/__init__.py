"""A file for each tab of the page. Each has a function `build`, which lays out the tab and its events."""
