"""Rewrites into append-only form. Each fix turns one issue into splices, or declines with a reason."""
