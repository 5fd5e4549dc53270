"""The routes of the review queue, which `--review` turns on, and the work that goes on behind them."""
