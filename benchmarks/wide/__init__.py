"""A seeded sample of every public call on every kind of input, against the fastest peer."""
