"""TLS for any broker."""

import ssl

from streamgl.errors import InputError


def tls_context(
    cafile: str | None = None,
    certfile: str | None = None,
    keyfile: str | None = None,
    password: str | None = None,
    crlfile: str | None = None,
    check_hostname: bool = True,
) -> ssl.SSLContext:
    """Trusts `cafile` or else the system's authorities, less what `crlfile` revokes. All files are PEM."""
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.check_hostname = check_hostname
    if cafile is None:
        context.load_default_certs()
    if crlfile is not None:
        context.verify_flags |= ssl.VERIFY_CRL_CHECK_LEAF
    for path in filter(None, (cafile, crlfile)):
        try:
            context.load_verify_locations(path)
        except OSError as error:
            raise InputError(f"{path} cannot be read as PEM: {error.strerror}") from None
    if certfile is not None:
        try:
            context.load_cert_chain(certfile, keyfile, password or "")  # with None, OpenSSL would prompt
        except OSError:
            raise InputError(
                f"cannot load the client certificate {certfile}: it and its key must be PEM and belong "
                "together, and an encrypted key needs its password"
            ) from None
    return context
