"""What a job counts, and how it tells of it: in sentences, in JSON and on a page."""
