-- A checkpoint's header now has a manifest of its steps, which earlier versions would drop.

-- A large instance may now be stored as a journal in `parts`. While its turns only add to that, its `keys` are '*'.
-- These tables then have the keys of its subscriptions, and the children that have ended since its last turn.
CREATE TABLE instance_keys (instance INTEGER, key INTEGER, PRIMARY KEY (instance, key)) STRICT, WITHOUT ROWID;
CREATE TABLE ended_children (instance INTEGER, child INTEGER, PRIMARY KEY (instance, child)) STRICT, WITHOUT ROWID;

-- For the run of one instance, which must not look at all that this has started.
CREATE INDEX instances_by_root_and_due ON instances (root, due) WHERE root IS NOT NULL AND due IS NOT NULL;
CREATE INDEX instances_by_root_and_node ON instances (root, node) WHERE root IS NOT NULL AND node IS NOT NULL;

-- On PostgreSQL: the process that has taken each lease last, and the node that it is now.
CREATE TABLE leases (key INTEGER NOT NULL UNIQUE, process INTEGER NOT NULL, node INTEGER NOT NULL) STRICT;

-- On PostgreSQL: the number of each workflow host's last commit, which tells it whether one with no answer was made.
CREATE TABLE last_commits (host INTEGER NOT NULL UNIQUE, number INTEGER NOT NULL, time INTEGER NOT NULL) STRICT;
