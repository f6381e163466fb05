"""Where and when recordings were made: zones, the sites table, matching and overlap."""
