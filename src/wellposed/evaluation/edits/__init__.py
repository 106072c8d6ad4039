"""`eval edits`: how often each kind of edit does what it is told."""
