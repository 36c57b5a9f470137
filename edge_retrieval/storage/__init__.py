"""The pack file, and the memory budget."""
