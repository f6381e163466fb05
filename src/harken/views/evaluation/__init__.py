"""The report of `harken evaluate`."""
