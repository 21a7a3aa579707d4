"""The command line: parse a request, call a service, show the result."""
