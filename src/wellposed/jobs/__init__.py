"""Work on whole folders, with a model of any kind."""
