"""What is known about code that is not the project's own."""
