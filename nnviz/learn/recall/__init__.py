"""Which memory is good at what? One small model of each kind, on three tasks."""

PREFIX = "recall_"  # In a link, the name of each of these models starts with this.
