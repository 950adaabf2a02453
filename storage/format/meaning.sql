-- What series mean, and what cumulative dumps need. docs/storage.md describes both.

ALTER TABLE _series ADD COLUMN variant INTEGER;         -- enum variant
ALTER TABLE _series ADD COLUMN process INTEGER;         -- process_of
ALTER TABLE _series ADD COLUMN temporality TEXT;        -- struct measure
ALTER TABLE _series ADD COLUMN yields_to_mutex INTEGER; -- struct measure
