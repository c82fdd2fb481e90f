"""TLS for the daemon's own port."""

import ssl

from connectors.core.exceptions import InputError
from monitor.outputs.web.settings import WebSettings


def server_context(settings: WebSettings) -> ssl.SSLContext | None:
    if not settings.cert_file:
        return None
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    try:
        context.load_cert_chain(settings.cert_file, settings.key_file, password="")
    except OSError as error:
        raise InputError(f"{settings.cert_file}: cannot load the certificate or its key: {error.strerror}") from None
    return context


def own_client_context(settings: WebSettings) -> ssl.SSLContext | None:
    """Trusts the daemon's own certificate under any name, since a local client calls it by address."""
    if not settings.cert_file:
        return None
    try:
        context = ssl.create_default_context(cafile=settings.cert_file)
    except OSError as error:
        raise InputError(f"{settings.cert_file}: cannot load the certificate: {error.strerror}") from None
    context.check_hostname = False
    context.verify_flags = ssl.VERIFY_X509_PARTIAL_CHAIN
    return context
