# require_serial keeps the file list in one run: an edit and its request are often in different files.
- id: prefixlint
  name: prefixlint
  description: Find edits to the prefix of a Claude conversation.
  entry: prefixlint check
  language: python
  types_or: [python, jupyter]
  require_serial: true
  minimum_pre_commit_version: "2.9.2"
- id: prefixlint-fix
  name: prefixlint (fix)
  description: Find edits to the prefix of a Claude conversation, and apply the safe fixes.
  entry: prefixlint check --fix
  language: python
  types_or: [python, jupyter]
  require_serial: true
  minimum_pre_commit_version: "2.9.2"
