import sys

from edge_retrieval.cli.main import main

if __name__ == "__main__":
    sys.exit(main())
