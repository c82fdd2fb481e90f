"""A clustering for people: lines for a terminal, and a report.html that holds its own style and script."""
