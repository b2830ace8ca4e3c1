"""A formula's variables, evaluated on rows."""
