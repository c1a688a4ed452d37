"""Linear methods, all built on mergeable moments."""
