-- How far this store has been shipped to ClickHouse: see shipping.h.
CREATE TABLE _shipping (
    id INTEGER PRIMARY KEY CHECK (id = 1),
    destination INTEGER NOT NULL,
    next_part INTEGER NOT NULL,
    symbols INTEGER NOT NULL
);
