"""Designed experiments: error strata and repeated measures."""
