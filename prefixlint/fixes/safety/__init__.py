"""The safety checks that a recipe must pass before it applies."""
