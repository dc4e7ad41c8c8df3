"""``python -m pylinclf`` runs a program with scikit-learn patched."""

import sys

from ._patch.command import main

if __name__ == "__main__":
    main(sys.argv[1:])
