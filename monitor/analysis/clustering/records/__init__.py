"""The records to cluster, and how readings and alerts become records."""
