"""Names what went wrong on the line, from the errors that libraries wrap around one another."""

import ssl

_WRONG_DATE, _WRONG_NAME = (9, 10), (62, 64)  # OpenSSL's codes


def causes(error: BaseException) -> list[BaseException]:
    """The error, and then each one behind it."""
    found = [error]
    while (behind := found[-1].__cause__ or found[-1].__context__) and behind not in found:
        found.append(behind)
    return found


def certificate_fault(error: BaseException) -> str | None:
    """With its remedy, where the server's certificate was refused."""
    fault = next((one for one in causes(error) if isinstance(one, ssl.SSLCertVerificationError)), None)
    if fault is None:
        return None
    code, why = getattr(fault, "verify_code", 0), getattr(fault, "verify_message", None) or str(fault)
    if code in _WRONG_DATE:
        remedy = "Check this machine's clock, or have the certificate renewed."
    elif code in _WRONG_NAME:
        remedy = "Use the host name that it was issued for."
    else:
        remedy = (
            "If it is your company's, add its root certificate to the system's store, "
            "or set SSL_CERT_FILE to a PEM file that holds it."
        )
    return f"The server's certificate is not trusted ({why.rstrip('.')}). {remedy}"
