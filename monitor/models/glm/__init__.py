"""Generalised linear models: their families, their solvers, and the search for their terms."""
