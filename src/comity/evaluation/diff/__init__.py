"""Which verdicts change when one model or policy takes the place of another."""
