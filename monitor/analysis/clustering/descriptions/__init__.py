"""What is said of the clusters once they are found: their traits, outliers, ids and agreement with known classes."""
