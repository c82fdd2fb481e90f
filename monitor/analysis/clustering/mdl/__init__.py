"""Clustering by minimum description length: the code, and the searches that shorten it."""
