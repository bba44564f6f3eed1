import os
from pathlib import Path

import kerberos

# A realm with no server, and no ticket.
Path("krb5.conf").write_text("[libdefaults]\ndefault_realm = TEST\ndns_canonicalize_hostname = false\n")
os.environ.update(KRB5_CONFIG="krb5.conf", KRB5CCNAME="FILE:absent")
status, context = kerberos.authGSSClientInit("HTTP@localhost")
assert status == kerberos.AUTH_GSS_COMPLETE
refusal = ""
try:
    kerberos.authGSSClientStep(context, "")
except kerberos.GSSError as error:
    refusal = str(error)
assert "credentials" in refusal, refusal
