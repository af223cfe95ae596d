"""The analysis, from source files to conversations and their edits.

`frontend` parses and resolves names, `locator` finds and judges the parts of each conversation, and `interpreter`
traces whole ones. `libraries` and `contract` hold what is known about third-party code and about the API.
"""

VERSION = "0.5.0"
