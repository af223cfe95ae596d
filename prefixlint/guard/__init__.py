"""The guard, and the codemod that copies it into a project and puts it on each route to Claude."""
