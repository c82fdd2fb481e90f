"""Which sensors need a visit, and why."""
