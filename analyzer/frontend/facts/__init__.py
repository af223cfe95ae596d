"""What each file defines, calls and assigns, read without running anything and only when asked for."""
