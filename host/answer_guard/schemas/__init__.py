"""A schema is honoured, or the client is told. The grammar enforces what it can, and screening checks the rest."""
