"""The HTTP server: sockets, TLS, who may do what, and which address gives what."""
