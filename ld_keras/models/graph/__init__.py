"""Building, measuring and reaching into any Keras model."""
