import psycopg2
from psycopg2 import extensions

# libpq parses the address, and quotes the text.
assert extensions.parse_dsn("postgresql://me@db:5433/shop") == {
    "user": "me",
    "host": "db",
    "port": "5433",
    "dbname": "shop",
}
assert extensions.adapt("it's").getquoted() == b"'it''s'"
assert extensions.libpq_version() == psycopg2.__libpq_version__
