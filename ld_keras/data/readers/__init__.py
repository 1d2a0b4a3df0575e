"""One reader for each layout on disk. Each gives a Dataset, or None where the folder is not of its kind."""
