"""python -m export [RUN]: the same as `ld-keras export`."""

import sys

from ld_keras.cli import main

if __name__ == "__main__":
    main(["export", *sys.argv[1:]])
