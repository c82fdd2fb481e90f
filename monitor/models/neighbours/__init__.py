"""The estimate of each series from the others, from references of several ages."""
