"""Sentences, the triplets they state, and the vocabulary between them."""
