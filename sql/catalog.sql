-- The catalog, format version 1. Each engine uses its own names for these types.

-- One row for each saved result.
CREATE TABLE runs (
  name TEXT,
  kind TEXT,                -- the verb that made it
  source TEXT,              -- the table that was audited
  passed BOOLEAN,           -- false where --fail-on-findings would exit 1
  saved_at TIMESTAMP,       -- in UTC
  summary TEXT,             -- a JSON object
  tables TEXT,              -- a JSON list: where each table is, and how to read it back
  queries TEXT,             -- a JSON list of the SQL that ran
  format_version BIGINT,
  sqlaudit_version TEXT
);

-- A saved model is one text, cut into parts that every engine can take.
CREATE TABLE models (
  name TEXT,
  part BIGINT,              -- from 0
  source TEXT,
  saved_at TIMESTAMP,
  summary TEXT,
  content TEXT,
  format_version BIGINT,
  sqlaudit_version TEXT
);
