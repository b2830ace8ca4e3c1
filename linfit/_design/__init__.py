"""From variables to the columns of a design, and the rows coded by it."""
