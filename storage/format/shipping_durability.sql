-- How far shipping is known to be on ClickHouse's disks: see shipping.h. NULL is as far as it came.
ALTER TABLE _shipping ADD COLUMN durable_part INTEGER;
ALTER TABLE _shipping ADD COLUMN durable_symbols INTEGER;

-- The fleet's deletions that have been carried out here.
CREATE TABLE _applied_deletions (
    deletion INTEGER NOT NULL UNIQUE
);
