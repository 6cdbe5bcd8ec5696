-- A job's status may now be `restarting`, which earlier versions cannot read.

-- The replica N of a job is a row of `jobs` whose seat is -N.
-- `revision` changes with each submission, `holder` is the process that has the replica, and `figures` are its latest counts.
ALTER TABLE jobs ADD COLUMN revision INTEGER NOT NULL DEFAULT 0;
ALTER TABLE jobs ADD COLUMN holder INTEGER NOT NULL DEFAULT 0;
ALTER TABLE jobs ADD COLUMN figures TEXT;
CREATE INDEX jobs_by_id ON jobs (id);

-- 1 for a lease that is free as soon as its node has expired.
ALTER TABLE leases ADD COLUMN revocable INTEGER NOT NULL DEFAULT 0;

-- The server that has had each seat last, and what servers ask of each other.
CREATE TABLE servers (
    seat INTEGER NOT NULL UNIQUE, process INTEGER NOT NULL, node INTEGER NOT NULL, name TEXT NOT NULL, seen INTEGER NOT NULL
) STRICT;
CREATE TABLE server_requests (key INTEGER NOT NULL UNIQUE, process INTEGER NOT NULL, body TEXT NOT NULL, answer TEXT) STRICT;

CREATE TABLE tokens (
    name TEXT PRIMARY KEY, hash TEXT NOT NULL UNIQUE, role TEXT NOT NULL, created INTEGER NOT NULL, expires INTEGER
) STRICT;

-- A request is noted before it has any effect, and its outcome afterwards, so no row is ever changed.
CREATE TABLE audit (
    number INTEGER PRIMARY KEY AUTOINCREMENT,
    key INTEGER NOT NULL UNIQUE,
    time INTEGER NOT NULL,
    actor TEXT NOT NULL,
    role TEXT NOT NULL,
    action TEXT NOT NULL,
    subject TEXT NOT NULL
) STRICT;
CREATE INDEX audit_by_time ON audit (time);
CREATE TABLE audit_outcomes (key INTEGER NOT NULL UNIQUE, status INTEGER NOT NULL, subject TEXT) STRICT;

-- For retention.
CREATE INDEX instances_by_end ON instances (updated) WHERE status IN ('completed', 'cancelled');
CREATE INDEX instances_by_family ON instances (root) WHERE root IS NOT NULL;
