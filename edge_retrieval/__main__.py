import sys

from edge_retrieval.cli.main import program

if __name__ == "__main__":
    sys.exit(program())
