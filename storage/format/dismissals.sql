-- The findings that someone has dismissed, and when: see dismissals.h.
CREATE TABLE _dismissals (
    id INTEGER PRIMARY KEY,
    finding INTEGER NOT NULL UNIQUE,
    time INTEGER NOT NULL
);
