"""The run-time scorers. Each turns a batch of comments into one uncalibrated logit per label."""
