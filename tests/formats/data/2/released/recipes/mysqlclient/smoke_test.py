import MySQLdb
from MySQLdb import _mysql

assert _mysql.string_literal(b"it's") == b"'it\\'s'"
code = None
try:
    MySQLdb.connect(unix_socket="absent.sock")
except MySQLdb.OperationalError as error:
    code = error.args[0]
assert code == 2002, code  # The library's number for a server that is not there.
