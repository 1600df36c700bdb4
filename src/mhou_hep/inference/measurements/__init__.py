"""Published measurements, with their errors by source."""
