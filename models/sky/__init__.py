"""The star catalogue and the names of things in the sky, with the scripts that remake them."""
