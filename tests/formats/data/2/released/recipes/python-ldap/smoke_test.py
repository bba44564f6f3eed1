import ldap
import ldap.dn

assert ldap.SASL_AVAIL
assert ldap.TLS_AVAIL
# libldap parses the name.
assert [part[0][:2] for part in ldap.dn.str2dn(r"cn=Doe\, J,dc=org")] == [("cn", "Doe, J"), ("dc", "org")]
assert ldap.initialize("ldap://directory:1389").get_option(ldap.OPT_URI) == "ldap://directory:1389"
