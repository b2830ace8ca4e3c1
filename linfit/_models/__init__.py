"""What users call, and the classes that they hold."""
