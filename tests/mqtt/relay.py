"""Relays on loopback that make a real broker look old, strict or unreliable, or put it behind a WebSocket."""

import select
import socket
import socketserver
import ssl
import threading
from contextlib import contextmanager, suppress

from websockets.exceptions import ConnectionClosed
from websockets.sync.server import serve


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


@contextmanager
def websocket_proxy(port, certificate=None):
    """Yields a port at which `/mqtt` leads to the broker. Its frames end anywhere, as MQTT allows."""

    def downstream(broker, client):
        with suppress(OSError, ConnectionClosed):
            while data := broker.recv(50_000):
                client.send(data)
        client.close()

    def handle(client):
        with suppress(OSError, ConnectionClosed), socket.create_connection(("127.0.0.1", port)) as broker:
            threading.Thread(target=downstream, args=(broker, client), daemon=True).start()
            for data in client:
                broker.sendall(data)

    def route(client, request):
        return None if request.path == "/mqtt" else client.respond(404, "")

    tls = certificate and ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    if tls:
        tls.load_cert_chain(*certificate)
    with serve(handle, "127.0.0.1", 0, subprotocols=["mqtt"], process_request=route, ssl=tls) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server.socket.getsockname()[1]
