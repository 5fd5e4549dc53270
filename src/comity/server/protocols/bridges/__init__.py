"""The routes that platforms call, each guarded by its own secret in place of a key."""
