"""TEDepth's ensembles: their members, two-level training, uncertainty, and the paper's comparisons."""
