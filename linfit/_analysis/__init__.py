"""Analyses: functions of a fit, one topic a file."""
