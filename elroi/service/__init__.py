"""The one way to start and steer runs, for the app, the command line, the gateway and the adapters."""
