"""Make and check the bundle that runs on a device with nothing installed."""
