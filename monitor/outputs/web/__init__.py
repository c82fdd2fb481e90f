"""The HTTP server, the JSON API, the pages and the reports."""
