"""The descriptor's projection and the vocabulary tree, with the scripts that train them."""
