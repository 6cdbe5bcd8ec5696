-- The jobs of servers. A seat is a number that one running server has at a time.
CREATE TABLE jobs (seat INTEGER, id TEXT, summary TEXT NOT NULL, submission TEXT NOT NULL, PRIMARY KEY (seat, id)) STRICT;
