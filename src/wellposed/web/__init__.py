"""The playground: a Gradio page for this machine alone."""
