-- Version 2 of the store. Released projects must keep opening: a change comes with a step in migrations.py.
-- Labels are a sorted JSON list of ids, so SQL can compare them; the empty list is "cannot be coded".
-- Times are ISO 8601 in UTC. AUTOINCREMENT keeps the numbers of a removed batch from being used again.

CREATE TABLE settings (name TEXT PRIMARY KEY, value TEXT NOT NULL);  -- values are JSON

CREATE TABLE users (
    name TEXT PRIMARY KEY,
    role TEXT NOT NULL,
    digest TEXT NOT NULL UNIQUE,  -- of the secret in their sign-in link
    made_at TEXT NOT NULL
);

-- Facts. They are only ever added, but by `remove` and `erase`. facts.py says what their columns mean.

CREATE TABLE taxonomies (
    id INTEGER PRIMARY KEY,  -- the highest is in force
    made_at TEXT NOT NULL,
    nodes TEXT NOT NULL,     -- JSON: the arguments of Taxonomy
    crosswalk TEXT           -- JSON: the new ids of each old one that changed
);

CREATE TABLE rule_sets (id INTEGER PRIMARY KEY, made_at TEXT NOT NULL, rules TEXT NOT NULL);

CREATE TABLE batches (id INTEGER PRIMARY KEY AUTOINCREMENT, name TEXT NOT NULL UNIQUE);

CREATE TABLE uploads (
    id INTEGER PRIMARY KEY,
    batch INTEGER NOT NULL REFERENCES batches,
    made_at TEXT NOT NULL,
    reading TEXT NOT NULL  -- JSON: an Upload
);

CREATE TABLE rows (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    batch INTEGER NOT NULL REFERENCES batches,
    name TEXT,  -- the id that users see; NULL once the row is erased
    UNIQUE (name, batch)
);

-- A row's latest version holds. One without cells says that the row has left its batch.
CREATE TABLE versions (
    id INTEGER PRIMARY KEY,
    row INTEGER NOT NULL REFERENCES rows,
    key INTEGER NOT NULL,
    cells TEXT,  -- JSON, under the columns of the upload that brought it
    inputs TEXT  -- JSON
);
CREATE INDEX versions_by_row ON versions (row);

CREATE TABLE erasures (
    row INTEGER PRIMARY KEY REFERENCES rows,
    made_at TEXT NOT NULL,
    -- Keyed hashes, so that a corrected file cannot bring the row back. A row with an id has only the first.
    id_mark INTEGER NOT NULL,
    cells_mark INTEGER,
    text_mark INTEGER
);

CREATE TABLE decisions (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    row INTEGER NOT NULL REFERENCES rows,
    batch INTEGER NOT NULL REFERENCES batches,
    key INTEGER NOT NULL,
    kind TEXT NOT NULL,
    reach INTEGER NOT NULL,
    labels TEXT NOT NULL,
    who TEXT NOT NULL,
    taxonomy INTEGER NOT NULL REFERENCES taxonomies,
    seen INTEGER NOT NULL,
    undoes INTEGER REFERENCES decisions,
    is_doubled INTEGER NOT NULL DEFAULT 0,
    note TEXT NOT NULL DEFAULT '',
    made_at TEXT NOT NULL,
    shown TEXT NOT NULL DEFAULT '[]',
    model INTEGER REFERENCES models,
    seconds REAL,
    request TEXT  -- chosen by the sender, so that a repeated request counts once
);
CREATE INDEX decisions_by_row ON decisions (row);
CREATE INDEX decisions_by_key ON decisions (key);
CREATE INDEX decisions_by_person ON decisions (who) WHERE kind != 'example';
CREATE INDEX decisions_by_coder ON decisions (who) WHERE kind = 'decision' AND reach = 0;
CREATE INDEX decisions_undone ON decisions (undoes) WHERE undoes IS NOT NULL;
CREATE UNIQUE INDEX decisions_by_request ON decisions (request) WHERE request IS NOT NULL;

-- `remove` and `erase` put a row here for the length of their transaction.
CREATE TABLE dropping (is_allowed INTEGER);
CREATE TRIGGER decisions_stay BEFORE UPDATE ON decisions WHEN NOT EXISTS (SELECT 1 FROM dropping)
    BEGIN SELECT RAISE(ABORT, 'A decision is only ever superseded'); END;
CREATE TRIGGER decisions_remain BEFORE DELETE ON decisions WHEN NOT EXISTS (SELECT 1 FROM dropping)
    BEGIN SELECT RAISE(ABORT, 'A decision is only ever superseded'); END;

CREATE TABLE models (
    id INTEGER PRIMARY KEY,  -- its file is models/ID.model
    made_at TEXT NOT NULL,
    taxonomy INTEGER NOT NULL REFERENCES taxonomies,
    last_decision INTEGER NOT NULL,
    rows INTEGER NOT NULL,
    several INTEGER NOT NULL,
    preset TEXT NOT NULL,
    model_id TEXT NOT NULL,
    tested INTEGER NOT NULL,  -- decisions on which it met the model then in use
    correct INTEGER NOT NULL,
    rival_correct INTEGER NOT NULL,
    is_dropped INTEGER NOT NULL DEFAULT 0  -- it had learned from rows that were removed or erased
);
CREATE TABLE model_choices (id INTEGER PRIMARY KEY, model INTEGER NOT NULL REFERENCES models);

CREATE TABLE rounds (
    id INTEGER PRIMARY KEY,
    batch INTEGER NOT NULL REFERENCES batches,
    made_at TEXT NOT NULL,
    is_whole INTEGER NOT NULL,
    target TEXT NOT NULL,  -- JSON
    taxonomy INTEGER NOT NULL REFERENCES taxonomies,
    model INTEGER REFERENCES models,
    rule_set INTEGER NOT NULL,  -- 0 for no rules
    promise TEXT NOT NULL,
    drift TEXT NOT NULL,   -- JSON
    purpose TEXT NOT NULL,
    asked INTEGER NOT NULL,
    forecast TEXT NOT NULL  -- JSON
);

CREATE TABLE audits (
    id INTEGER PRIMARY KEY,
    round INTEGER NOT NULL REFERENCES rounds,
    source TEXT NOT NULL,
    look INTEGER NOT NULL,
    first_step INTEGER NOT NULL
);
CREATE TABLE verdicts (
    id INTEGER PRIMARY KEY,
    audit INTEGER NOT NULL REFERENCES audits,
    made_at TEXT NOT NULL,
    step INTEGER,
    sample INTEGER NOT NULL,
    errors INTEGER NOT NULL,
    asks_rulings INTEGER NOT NULL
);
CREATE TABLE closings (audit INTEGER PRIMARY KEY REFERENCES audits, round INTEGER NOT NULL REFERENCES rounds);

CREATE TABLE proposals (
    id INTEGER PRIMARY KEY,
    row INTEGER NOT NULL REFERENCES rows,
    round INTEGER NOT NULL REFERENCES rounds,
    key INTEGER NOT NULL,
    since INTEGER NOT NULL,
    source TEXT,
    labels TEXT,
    score REAL,
    origin INTEGER,
    basis TEXT,
    audit INTEGER REFERENCES audits,
    step INTEGER,
    is_drawn INTEGER NOT NULL,
    is_sampled INTEGER NOT NULL,
    priority REAL NOT NULL,
    is_held INTEGER NOT NULL,  -- a rule forces review
    branch TEXT,               -- the nodes that a rule limits the row to
    advice TEXT                -- JSON: an Advice
);
CREATE INDEX proposals_by_row ON proposals (row);
CREATE INDEX proposals_by_audit ON proposals (audit, step, labels) WHERE audit IS NOT NULL;
CREATE INDEX proposals_drawn ON proposals (row) WHERE is_drawn;
CREATE INDEX proposals_advised ON proposals (id) WHERE advice IS NOT NULL;

-- What an adviser said of a text. Only the checked code is kept, and none of its words.
CREATE TABLE replies (
    id INTEGER PRIMARY KEY,
    adviser TEXT NOT NULL,
    key INTEGER NOT NULL,
    batch INTEGER NOT NULL REFERENCES batches,  -- whose budget it came from
    label TEXT,                                 -- NULL if it named no category
    confidence REAL,
    taxonomy INTEGER NOT NULL REFERENCES taxonomies,
    after_round INTEGER NOT NULL,
    made_at TEXT NOT NULL,
    UNIQUE (key, adviser)
);
CREATE INDEX replies_by_batch ON replies (batch);

CREATE TABLE recodings (
    id INTEGER PRIMARY KEY,
    row INTEGER NOT NULL REFERENCES rows,
    taxonomy INTEGER NOT NULL REFERENCES taxonomies,
    choices TEXT NOT NULL,
    labels TEXT NOT NULL,
    confidence REAL NOT NULL,
    model INTEGER NOT NULL REFERENCES models
);
CREATE INDEX recodings_by_row ON recodings (row);

-- A row's labels just before a taxonomy was replaced.
CREATE TABLE former_labels (
    row INTEGER REFERENCES rows,
    taxonomy INTEGER REFERENCES taxonomies,
    labels TEXT NOT NULL,
    PRIMARY KEY (row, taxonomy)
) WITHOUT ROWID;

-- What ledger.py derives from the facts, kept for speed. Only answers.py writes these two.

CREATE TABLE answers (
    row INTEGER PRIMARY KEY REFERENCES rows,
    batch INTEGER NOT NULL,
    version INTEGER NOT NULL,
    key INTEGER NOT NULL,
    is_gone INTEGER NOT NULL,
    labels TEXT,
    source TEXT,
    origin INTEGER,
    confidence REAL,
    assurance TEXT NOT NULL DEFAULT '',
    choices TEXT,
    sides TEXT,
    reason TEXT,
    priority REAL,
    parties TEXT,
    is_settled INTEGER NOT NULL DEFAULT 0,
    is_due INTEGER NOT NULL DEFAULT 1,
    proposal INTEGER,
    audit INTEGER,
    step INTEGER,
    relies INTEGER NOT NULL DEFAULT 0,
    is_error INTEGER NOT NULL DEFAULT 0,
    seen INTEGER NOT NULL DEFAULT 0
);
CREATE INDEX answers_by_batch ON answers (batch);
CREATE INDEX answers_by_key ON answers (key);
CREATE INDEX answers_by_label ON answers (labels) WHERE labels IS NOT NULL;
CREATE INDEX queue ON answers (batch, priority) WHERE reason IS NOT NULL;
CREATE INDEX unrun ON answers (batch) WHERE is_due AND labels IS NULL AND reason IS NULL;
CREATE INDEX awaited ON answers (reason, audit) WHERE reason IS NOT NULL AND audit IS NOT NULL;

CREATE TABLE findings (
    proposal INTEGER PRIMARY KEY REFERENCES proposals, audit INTEGER NOT NULL, finding INTEGER NOT NULL
);

-- Aids to people's work, on which no label depends.

CREATE TABLE suggestions (
    row INTEGER PRIMARY KEY REFERENCES rows,
    model INTEGER NOT NULL,
    taxonomy INTEGER NOT NULL,
    labels TEXT NOT NULL  -- best first
);
CREATE TABLE suspects (
    row INTEGER PRIMARY KEY REFERENCES rows, rank INTEGER NOT NULL, suggested TEXT NOT NULL, why TEXT NOT NULL
);
CREATE TABLE leases (
    key INTEGER NOT NULL UNIQUE,
    row INTEGER NOT NULL REFERENCES rows,
    who TEXT NOT NULL,
    holder TEXT NOT NULL,
    until REAL NOT NULL
);
-- The card that a person was last given for a row, and has not decided yet.
CREATE TABLE handouts (
    row INTEGER REFERENCES rows, who TEXT, stamp TEXT NOT NULL, at REAL NOT NULL, PRIMARY KEY (row, who)
) WITHOUT ROWID;
CREATE TABLE skips (who TEXT, key INTEGER, note TEXT NOT NULL DEFAULT '', PRIMARY KEY (key, who)) WITHOUT ROWID;

-- By the numbers of versions and of decisions.
CREATE VIRTUAL TABLE row_words USING fts5(text, content='', tokenize='porter unicode61 remove_diacritics 2');
CREATE VIRTUAL TABLE decision_words USING fts5(
    text, about, content='', tokenize='porter unicode61 remove_diacritics 2'
);
