"""The catalogue and the HTTP API: parse a request, call a service, show the result."""
