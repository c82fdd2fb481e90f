"""A relay on loopback that makes a real broker look old, strict or unreliable."""

import select
import socket
import socketserver
import threading
from contextlib import contextmanager, suppress


@contextmanager
def relay(port, upstream):
    """Yields its port. `upstream(data, client)` gives what goes on to the broker, or None to hang up."""

    class Handler(socketserver.BaseRequestHandler):
        def handle(self):
            with suppress(OSError), socket.create_connection(("127.0.0.1", port)) as broker:
                while True:
                    side = select.select([self.request, broker], [], [])[0][0]
                    if not (data := side.recv(2**16)):
                        return
                    if side is broker:
                        self.request.sendall(data)
                    elif (data := upstream(data, self.request)) is None:
                        return
                    else:
                        broker.sendall(data)

    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.05,)).start()
        try:
            yield server.server_address[1]
        finally:
            server.shutdown()
