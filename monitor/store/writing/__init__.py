"""The parts of the one writer: its database, its upkeep, and salvage after damage."""
