"""Training a small network in front of the learner."""
