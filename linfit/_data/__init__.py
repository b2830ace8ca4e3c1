"""The user's data: values, columns, chunks, and the sources that supply them."""
