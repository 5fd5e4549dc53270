"""From trained scorers to a model: calibration, routers and the card."""
