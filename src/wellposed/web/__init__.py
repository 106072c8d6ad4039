"""The playground: a page for this machine alone. The server holds each visit, and `static` shows it."""
