"""The command line, the HTTP service and the launcher of the UIs."""
