"""What is known about a value, and how branches are joined."""
