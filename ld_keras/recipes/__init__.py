"""What a run is asked to do: the keys, their rules, and the bundled recipes."""
