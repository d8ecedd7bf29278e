"""The batch-first machinery under every env: a shared model and a table of state."""
