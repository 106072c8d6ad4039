"""Pictures, atomic and locked files, model folders, and data sets with their captions unparsed."""
