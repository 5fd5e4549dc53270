"""The scoring job: one file or many shards, filters, resuming and the report."""
