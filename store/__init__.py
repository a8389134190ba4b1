"""Settings, the tables and every query. The same code runs on SQLite and on Postgres."""
