"""Score a model with a judge of its own.

Example: wellposed eval relations --model clevr -n 300
"""
