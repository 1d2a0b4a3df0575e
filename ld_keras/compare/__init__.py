"""TEDepth's comparisons. Only the command line imports this."""
