"""The questions that a recipe must answer before it may apply."""
