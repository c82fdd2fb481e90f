"""The report.html of a clustering. It has its own template, style and script, all inside the one file."""
