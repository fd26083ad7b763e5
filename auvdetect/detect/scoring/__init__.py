"""From peaks to scores: features, the CNN and the explicit MLP."""
