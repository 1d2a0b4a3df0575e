"""From a task to a trained model."""
