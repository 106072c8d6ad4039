"""The orchard: fruit under a branch, a test bed in which a rule can be counted."""
