"""What each file defines, imports and calls, and where the requests are."""
