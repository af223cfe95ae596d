"""From files to what they define and call: bytes, syntax trees, and one resolver of names."""
