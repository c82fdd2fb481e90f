"""The one reader of tables, for every command and the daemon."""
