"""Entry point of the self-contained build."""

import os
import signal
import sys

from kubectl_quota.__main__ import main

# Python does this, but not under cx_Freeze, where a dropped connection would end the run without a word.
if sys.platform != "win32":
    signal.signal(signal.SIGPIPE, signal.SIG_IGN)

# The bundled OpenSSL does not know where this system keeps its certificates.
for bundle in (
    "/etc/ssl/certs/ca-certificates.crt",
    "/etc/pki/tls/certs/ca-bundle.crt",
    "/etc/ssl/ca-bundle.pem",
    "/etc/ssl/cert.pem",
):
    if os.path.isfile(bundle):
        os.environ.setdefault("SSL_CERT_FILE", bundle)

main()
