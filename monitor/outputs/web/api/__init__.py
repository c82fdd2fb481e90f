"""The JSON API. Times are ISO 8601 in UTC, and a missing number is null."""
