"""Tables, number formats and renderers. Knows no statistics."""
