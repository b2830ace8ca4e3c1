"""Saved fits. docs/saving.md describes the format, which every later release must open."""
