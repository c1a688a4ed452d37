"""Methods that choose or merge columns."""
