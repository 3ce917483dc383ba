"""Outside libraries as back ends. Each is imported only when it is used."""
