"""The science: networks, readers and methods. Arrays in, arrays out; no web, database or queue."""
