"""Many fits of one design, for groups or for responses, and their analyses."""
