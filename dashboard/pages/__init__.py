"""Page layouts, each named after its address. Run as a script, each starts the app: see `ui.restart`."""
