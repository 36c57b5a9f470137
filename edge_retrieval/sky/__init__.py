"""The plate solver: from a picture of stars to where on the sky it points."""
