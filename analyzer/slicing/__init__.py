"""From requests outward to the code that leads to them."""
