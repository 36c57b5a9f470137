"""The image network behind `build --learned`."""
