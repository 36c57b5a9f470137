"""Small trained or derived files, each beside the script that remakes it."""
